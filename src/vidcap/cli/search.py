"""`vidcap search`: the pieces of a captioned collection that best fit some words."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vidcap.captioning.records import Record, as_json
from vidcap.cli.caption_output import show
from vidcap.text.lines import one_line

_LABELS = {"speech": "said", "screen_text": "shown"}
_TIMES = ("start", "end")


def search(
    records: Annotated[
        Path, Argument(help="A file from `vidcap caption --jsonl`, or a library's .parquet.")
    ],
    queries: Annotated[list[str], Argument(help="Something seen, said or written. Quote each.")],
    n: Annotated[int, Option("-n", min=1, help="How many pieces for each query.")] = 10,
    json: Annotated[bool, Option("--json", help="A JSON list of records for each query.")] = False,
) -> None:
    """Find pieces, as path<TAB>start<TAB>end<TAB>score<TAB>text lines."""
    from vidcap.library.search import Library

    library = Library(records)
    found = [library.search(query, n) for query in queries]
    if json:
        show(as_json(found, indent=1).decode() + "\n")
        return
    for query, hits in zip(queries, found, strict=True):
        show(f"# {one_line(query)}\n" * (len(queries) > 1))
        for hit in hits:
            times = ["" if time is None else f"{time:.3f}" for time in map(hit.get, _TIMES)]
            words = [f"{_LABELS[k]}: {text}" for k, text in hit["matched"].items() if k in _LABELS]
            text = " | ".join(filter(None, [hit["caption"], *words]))
            columns = _path_from_here(hit, records), *times, f"{hit['score']:.3f}", text
            show("\t".join(map(one_line, columns)) + "\n")


def _path_from_here(record: Record, records: Path) -> str:
    """A record's `path` starts from wherever it was captioned."""
    place = Path(record.get("location") or str(record["path"]))
    if records.suffix == ".parquet":  # PROJECT/results/DATASET/library/SYSTEM.parquet
        within = [project / place for project in records.expanduser().resolve().parents[3:4]]
        place = next(filter(os.path.lexists, within), place)
    return str(place.relative_to(Path.cwd()) if place.is_relative_to(Path.cwd()) else place)
