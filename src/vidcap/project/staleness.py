"""Why a job must run again: its record, beside what it would be today.

Snakemake adds only what follows from that: outputs that are missing, and inputs that are newer.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from vidcap.bundle.manifest import MANIFEST
from vidcap.errors import VidcapError
from vidcap.files.digests import DIGEST_LENGTH, ContentDigests, digest
from vidcap.files.formats import read_json
from vidcap.project.records import Record, Records
from vidcap.project.releases import ADDED_INPUTS, CORRECTIONS, current_code, first_code
from vidcap.project.stamps import Arguments, Stamp, make_stamp, tracked


class Staleness:
    def __init__(self, records: Records, digests: ContentDigests) -> None:
        self._records, self._digests = records, digests

    def stamp(self, script: str, arguments: Arguments, output: str) -> Stamp:
        """Code that stands for that of the job's last run takes its name, and so its cache."""
        stamp, record = make_stamp(script, arguments, self._digests), self._records.get(output)
        if record and has_code(record, stamp):
            missed = set(stamp["corrections"]).difference(latest(record).get("corrections", ()))
            if all(CORRECTIONS[name].touches for name in missed):
                stamp["code"] = record["stamp"]["code"]
        return stamp

    def reasons(
        self, stamp: Stamp, arguments: Arguments, inputs: Sequence[str], outputs: Sequence[str]
    ) -> list[str]:
        record = self._records.get(outputs[0])
        if record is None:
            was_made = any(Path(file).exists() or file in self._last_read for file in outputs)
            return ["it has no record"] if was_made else []
        changes = [] if has_code(record, stamp) else ["its code"]
        changes += self._changed_settings(record, stamp, arguments)
        found = [f"changed: {'; '.join(changes)}"] if changes else []
        for name in stamp["corrections"]:
            if name not in latest(record).get("corrections", ()):
                correction = CORRECTIONS[name]
                if not correction.touches or correction.touches(arguments, record):
                    found.append(f"corrected ({name}): {correction.text}")
        return found or [*self._changed_inputs(record, stamp, inputs), *self._damage(record)][:1]

    def _changed_settings(self, record: Record, stamp: Stamp, arguments: Arguments) -> list[str]:
        last = latest(record)
        old, new = last["settings"], dict(stamp["settings"])
        if old != new:  # A key that an upgrade has added changes nothing while it has its default.
            new = tracked(arguments, self._digests, like=old)
        is_upgrade = last.get("release") != stamp["release"]
        for key in new.keys() - old.keys():
            if not new[key] or (is_upgrade and getattr(arguments[key], "is_added", False)):
                del new[key]
        before = _flattened({k: v for k, v in old.items() if k in new or not is_upgrade})
        after, found = _flattened(new), []
        for key in sorted(key for key in before | after if before.get(key) != after.get(key)):
            values = [json.dumps(each.get(key)) for each in (before, after)]
            is_brief = max(map(len, values)) < DIGEST_LENGTH
            found.append(f"{key} ({' -> '.join(values)})" if is_brief else key)
        return found

    def _changed_inputs(self, record: Record, stamp: Stamp, inputs: Sequence[str]) -> Iterator[str]:
        old, new = set(record["inputs"]), set(inputs)
        if record["stamp"].get("release") != stamp["release"]:
            added = ADDED_INPUTS.get(stamp["script"], ())
            new = {file for file in new if file in old or not file.endswith(added)}
            # A later release may read what a file was made of, in place of that file.
            for file in old.difference(new).intersection(self._records):
                if (sources := self._records[file]["inputs"].keys()) and sources <= new:
                    old = old - {file} | sources
        if old != new:
            yield "it reads other files now"
        for file in sorted(new.intersection(record["inputs"], self._records)):
            read = record["inputs"][file]
            if self._records[file].get("digests", {}).get(file, read) != read:
                yield f"{file} has been made anew"

    def _damage(self, record: Record) -> Iterator[str]:
        """Results may be deleted, but one that is there must be whole."""
        if Path(record["outputs"][0]).exists():
            for file, expected in (record.get("digests") or self._seen_digests(record)).items():
                if not Path(file).is_file():
                    yield f"{file} is missing"
                elif self._digests.of(Path(file)) != expected:
                    yield f"{file} has changed since it was made"

    def _seen_digests(self, record: Record) -> dict[str, str]:
        """Release 0.1.0 recorded none of outputs, but the jobs that read them did."""
        first = Path(record["outputs"][0])
        if record["stamp"]["script"] == "write_bundle":
            with suppress(VidcapError):
                files = read_json(first / MANIFEST)["files"]
                return {str(first / name): expected for name, expected in files.items()}
            return {str(first / MANIFEST): ""}
        reader = self._last_read.get(str(first))
        is_later = reader is not None and reader["made"] >= record["made"] and first.is_file()
        return {str(first): reader["inputs"][str(first)]} if reader and is_later else {}

    @cached_property
    def _last_read(self) -> dict[str, Record]:
        """For each file, the last job that read it."""
        jobs = sorted(self._records.jobs(), key=lambda record: record["made"])
        return {file: record for record in jobs for file in record["inputs"]}


def latest(record: Record) -> Stamp:
    """A record's stamp, with all that has since been let stand for it."""
    return {
        key: value for each in (record["stamp"], *record["kept"]) for key, value in each.items()
    }


def has_code(record: Record, stamp: Stamp) -> bool:
    old, versions = record["stamp"], [record["stamp"], *record["kept"]]
    code = current_code(stamp["script"], tuple(stamp["modules"]))
    names = {each["code"] for each in versions}
    if stamp["code"] in names:
        return True
    if edits := [each["edits"] for each in versions if "edits" in each]:
        return any(map(code.is_that_of, edits))
    # Release 0.1.0 left one digest of all the code. It can be matched only if vidcap was unedited.
    is_edited = any(name.startswith(("vidcap.", "scripts/")) for name in code.edits)
    return not is_edited and digest(first_code(old["script"], old["modules"])) in names


def _flattened(value: Any, key: str = "") -> dict[str, Any]:
    if not isinstance(value, dict) or (key and not value):
        return {key: value}
    parts = [_flattened(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()]
    return {path: item for part in parts for path, item in part.items()}
