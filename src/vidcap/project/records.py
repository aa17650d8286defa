"""The record that each finished job leaves: its stamp, inputs, outputs and libraries."""

import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vidcap import __version__
from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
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

    def editions(self) -> dict[str, int]:
        """The newest edition under which each dataset has a result."""
        oldest_first = sorted(self.values(), key=lambda record: record.get("edition", 1))
        return {dataset_of(record): record.get("edition", 1) for record in oldest_first}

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

    def copy_model(self, models: str, old: str, new: str, before_edition: int) -> None:
        """Keep the weights of a system that an edition has renamed, under its new name."""
        for weights in sorted(Path(models, old).glob("seed*/weights.safetensors")):
            record, copy = self.get(str(weights)), Path(models, new, weights.parent.name)
            if not record or record.get("edition", 1) >= before_edition or copy.exists():
                continue
            moved = {file: str(copy / Path(file).name) for file in record["outputs"]}
            record = record | {
                "wildcards": record["wildcards"] | {"model": new},
                "outputs": list(moved.values()),
                "digests": {moved[k]: v for k, v in record.get("digests", {}).items()},
            }
            write_record(record)
            self.update(dict.fromkeys(record["outputs"], record))
            with atomic_path(copy) as scratch:
                shutil.copytree(weights.parent, scratch)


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
