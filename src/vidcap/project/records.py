"""The record that each finished job leaves: its stamp, inputs, outputs and libraries."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from vidcap import __version__
from vidcap.errors import VidcapError
from vidcap.files.formats import Format

FOLDER = Path("results/provenance")
RECORD = Format("provenance", 1)

JobRecord = dict[str, Any]
Stamp = dict[str, Any]  # A job's result version, chosen code and settings.


class Records(dict[str, JobRecord]):
    """The record of each output. If two scripts have made one file, the later one counts."""

    def __init__(self) -> None:
        for record in sorted(_stored(), key=lambda record: record["made"]):
            self.update(dict.fromkeys(record["outputs"], record))

    def jobs(self) -> list[JobRecord]:
        return [record for output, record in self.items() if output == record["outputs"][0]]

    @cached_property
    def readers(self) -> dict[str, JobRecord]:
        """For each file, the last job that read it."""
        jobs = sorted(self.jobs(), key=lambda record: record["made"])
        return {file: record for record in jobs for file in record["inputs"]}

    def ancestors(self, record: JobRecord) -> list[JobRecord]:
        """The records of all the jobs that led to this one."""
        found: dict[str, JobRecord] = {}
        pending = list(record["inputs"])
        while pending:
            maker = self.get(pending.pop())
            if maker and maker["outputs"][0] not in found:
                found[maker["outputs"][0]] = maker
                pending += maker["inputs"]
        return [found[output] for output in sorted(found)]


def write_record(record: JobRecord) -> None:
    parts = [value.replace("/", ".") for _, value in sorted(record["wildcards"].items())]
    RECORD.write(FOLDER / record["stamp"]["script"] / f"{'.'.join(parts)}.json", record, indent=1)


def keep(record: JobRecord, stamp: Stamp, reason: str) -> None:
    """Let these parts of a stamp stand for those with which the job ran."""
    record["kept"].append({**stamp, "on": now(), "vidcap": __version__, "reason": reason})
    write_record(record)


def latest(record: JobRecord) -> Stamp:
    """A record's stamp, with all that has since been let stand for it."""
    stamp = {key: item for each in (record["stamp"], *record["kept"]) for key, item in each.items()}
    return {"version": 2 if stamp.get("corrections") else 1} | stamp  # 0.1.0 numbered none.


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _stored() -> Iterator[JobRecord]:
    for path in sorted(FOLDER.glob("*/*.json")):
        with suppress(VidcapError):  # At worst, the job of a damaged record runs again.
            yield RECORD.read(path)
