"""The record that each finished job leaves: its stamp, inputs, outputs and libraries."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vidcap import __version__
from vidcap.errors import VidcapError
from vidcap.files.formats import Format

FOLDER = Path("results/provenance")
RECORD = Format("provenance", 1)

Record = dict[str, Any]


class Records(dict[str, Record]):
    """The record of each output. If two scripts have made one file, the later one counts."""

    def __init__(self) -> None:
        found = filter(None, map(_read, sorted(FOLDER.glob("*/*.json"))))
        for record in sorted(found, key=lambda record: record["made"]):
            self.update(dict.fromkeys(record["outputs"], record))

    def jobs(self) -> list[Record]:
        return [record for output, record in self.items() if output == record["outputs"][0]]

    def ancestors(self, record: Record) -> list[Record]:
        """The records of all the jobs that led to this one."""
        found: dict[str, Record] = {}
        pending = list(record["inputs"])
        while pending:
            maker = self.get(pending.pop())
            if maker and maker["outputs"][0] not in found:
                found[maker["outputs"][0]] = maker
                pending += maker["inputs"]
        return [found[output] for output in sorted(found)]


def write_record(record: Record) -> None:
    parts = [value.replace("/", ".") for _, value in sorted(record["wildcards"].items())]
    RECORD.write(FOLDER / record["stamp"]["script"] / f"{'.'.join(parts)}.json", record, indent=1)


def keep(record: Record, stamp: Mapping[str, Any], reason: str) -> None:
    """Let these parts of a stamp stand for those with which the job ran."""
    record["kept"].append({**stamp, "on": now(), "vidcap": __version__, "reason": reason})
    write_record(record)


def dataset_of(record: Record) -> str:
    return str(record["wildcards"].get("dataset", "")).partition("/")[0]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _read(path: Path) -> Record:
    """A damaged record is an empty one: at worst its job then runs again."""
    try:
        return RECORD.read(path)
    except VidcapError:
        return {}
