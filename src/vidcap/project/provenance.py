"""What each finished job leaves in the ledger: its stamp, inputs, outputs and libraries."""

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
PROVENANCE = Format("provenance", 1)

Provenance = dict[str, Any]
Stamp = dict[str, Any]  # A job's result version, chosen code and settings.


class Ledger(dict[str, Provenance]):
    """The provenance of each output. If two scripts have made one file, the later one counts."""

    def __init__(self) -> None:
        for entry in sorted(_stored(), key=lambda entry: entry["made"]):
            self.update(dict.fromkeys(entry["outputs"], entry))

    def jobs(self) -> list[Provenance]:
        return [entry for output, entry in self.items() if output == entry["outputs"][0]]

    @cached_property
    def readers(self) -> dict[str, Provenance]:
        """For each file, the last job that read it."""
        jobs = sorted(self.jobs(), key=lambda entry: entry["made"])
        return {file: entry for entry in jobs for file in entry["inputs"]}

    def ancestors(self, entry: Provenance) -> list[Provenance]:
        """The entries of all the jobs that led to this one."""
        found: dict[str, Provenance] = {}
        pending = list(entry["inputs"])
        while pending:
            maker = self.get(pending.pop())
            if maker and maker["outputs"][0] not in found:
                found[maker["outputs"][0]] = maker
                pending += maker["inputs"]
        return [found[output] for output in sorted(found)]


def write_provenance(entry: Provenance) -> None:
    parts = [value.replace("/", ".") for _, value in sorted(entry["wildcards"].items())]
    PROVENANCE.write(FOLDER / entry["stamp"]["script"] / f"{'.'.join(parts)}.json", entry, indent=1)


def keep(entry: Provenance, stamp: Stamp, reason: str) -> None:
    """Let these parts of a stamp stand for those with which the job ran."""
    entry["kept"].append({**stamp, "on": now(), "vidcap": __version__, "reason": reason})
    write_provenance(entry)


def latest(entry: Provenance) -> Stamp:
    """An entry's stamp, with all that has since been let stand for it."""
    stamp = {key: item for each in (entry["stamp"], *entry["kept"]) for key, item in each.items()}
    return {"version": 2 if stamp.get("corrections") else 1} | stamp  # 0.1.0 numbered none.


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _stored() -> Iterator[Provenance]:
    for path in sorted(FOLDER.glob("*/*.json")):
        with suppress(VidcapError):  # At worst, the job of a damaged entry runs again.
            yield PROVENANCE.read(path)
