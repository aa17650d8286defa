"""The record that each finished job leaves: its settings, code, inputs and libraries."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vidcap.errors import VidcapError
from vidcap.files.formats import Format

FOLDER = Path("results/provenance")
SCRIPTS = Path(__file__).parents[1] / "scripts"
RECORD = Format("provenance", 1)

Record = dict[str, Any]


def record_path(script: str, wildcards: Mapping[str, str]) -> Path:
    parts = [value.replace("/", ".") for _, value in sorted(wildcards.items())]
    return FOLDER / script / f"{'.'.join(parts)}.json"


def read_record(path: Path) -> Record:
    """An absent or damaged record is an empty one: at worst its job then runs again."""
    try:
        return RECORD.read(path)
    except VidcapError:
        return {}


def all_records() -> Iterator[tuple[Path, Record]]:
    for path in sorted(FOLDER.glob("*/*.json")):
        if record := read_record(path):
            yield path, record


def begun_editions() -> dict[str, int]:
    """The newest edition under which each dataset has a result."""
    editions: dict[str, int] = {}
    for _, record in all_records():
        dataset = record["wildcards"].get("dataset", "").partition("/")[0]
        editions[dataset] = max(editions.get(dataset, 1), record.get("edition", 1))
    return editions


def makers() -> dict[str, Record]:
    """The record of each output. If two scripts have made one file, the later one counts."""
    records = sorted((record for _, record in all_records()), key=lambda record: record["made"])
    return {output: record for record in records for output in record["outputs"]}


def ancestors(record: Record) -> list[Record]:
    """The records of all the jobs that led to this one."""
    maker_of = makers()
    found: dict[str, Record] = {}
    pending = list(record["inputs"])
    while pending:
        maker = maker_of.get(pending.pop())
        if maker and maker["outputs"][0] not in found:
            found[maker["outputs"][0]] = maker
            pending += maker["inputs"]
    return [found[output] for output in sorted(found)]
