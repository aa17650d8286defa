"""A collection's captions as a Parquet table, and as a page to browse."""

import json
import os
from collections.abc import Iterable
from itertools import count, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from vidcap.captioning.records import Record
from vidcap.files.atomic import atomic_path
from vidcap.files.formats import Format
from vidcap.report.page import write_page

SHEET = 100  # Thumbnails in a file. The page reads only the files of the rows that it shows.
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "path": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "caption": pa.string(),
        "confidence": pa.float64(),
        "camera": pa.string(),
        "speech": pa.string(),
        "screen_text": pa.string(),
        "note": pa.string(),
        "doubt": pa.string(),
        "withheld": pa.string(),
        "error": pa.string(),
        "embedding": pa.string(),
        "sentences": pa.list_(
            pa.struct({"text": pa.string(), "confidence": pa.float64(), "supported": pa.bool_()})
        ),
    },
    Format("library", 1).header,
)


def write_library(
    records: Iterable[Record], dataset: str, system: str, table: Path, page: Path, thumbnails: Path
) -> None:
    """`thumbnails` is a folder beside the page. They are scripts, which a local page may load."""
    records, batches = iter(records), []
    with atomic_path(thumbnails) as folder:
        folder.mkdir()
        for number in count():
            if not (sheet := list(islice(records, SHEET))):
                break
            pictures = json.dumps([record.get("thumbnail") for record in sheet])
            (folder / f"{number}.js").write_text(f"thumbnails[{number}]({pictures})\n")
            batches.append(pa.RecordBatch.from_pylist([*map(_in_utf8, sheet)], _SCHEMA))
    whole = pa.Table.from_batches(batches, _SCHEMA)
    with atomic_path(table) as scratch:
        pq.write_table(whole, scratch)
    data = {
        "columns": whole.drop_columns(["embedding", "sentences"]).to_pydict(),
        "sheet": SHEET,
        "thumbnails": thumbnails.name,
        "root": os.path.relpath(".", page.parent),  # Where the videos' paths start.
    }
    write_page("library.html", page, dataset=dataset, system=system, data=data)


def _in_utf8(record: Record) -> dict[str, object]:
    """Parquet holds no other bytes, and a file's name may."""
    return {
        key: value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
        for key, value in record.items()
    }
