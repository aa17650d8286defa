"""Why a job must run again: its provenance, beside the stamp that it would have today.

Snakemake adds only what follows from that: outputs that are missing, and inputs that are newer.
Its own params would not do. It sees no imported code, and mistakes reordered keys, moved data or
an upgrade for a change.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from vidcap import __version__
from vidcap.bundle.manifest import CARD
from vidcap.files.digests import DIGEST_LENGTH, ContentDigests, digest
from vidcap.project import first_release, versions
from vidcap.project.code import Code, released_source
from vidcap.project.params import Params, chosen_modules, tracked
from vidcap.project.provenance import FOLDER, Ledger, Provenance, Stamp, keep, latest


class Staleness:
    def __init__(self, ledger: Ledger, digests: ContentDigests, is_run: bool = False) -> None:
        self._ledger, self._digests, self._is_run = ledger, digests, is_run

    def stamp(self, script: str, params: Params, output: str) -> Stamp:
        """Its `code` names folders of the cache. Code that was kept has the name that it had."""
        modules, entry = dict(chosen_modules(params)), self._ledger.get(output)
        code, version = self.code(modules), 1
        if entry and latest(entry)["modules"] == sorted(modules) and self.ran(entry, code):
            name, version = entry["stamp"]["code"], latest(entry)["version"]
        else:
            name = first_release.code_name(script, modules.values(), code.edits)
        for number, each in versions.since(script, version).items():
            name = name if each.touches else digest([name, number])
        return {
            "release": __version__,
            "script": script,
            "version": max(versions.since(script), default=1),
            "modules": sorted(modules),
            "code": name,
            "edits": code.edits,
            "settings": tracked(params, self._digests),
        }

    def reasons(
        self, stamp: Stamp, params: Params, inputs: Sequence[str], outputs: Sequence[str]
    ) -> list[str]:
        stored = self._ledger.get(outputs[0])
        if stored is None:
            was_made = any(Path(file).exists() or file in self._ledger.readers for file in outputs)
            return ["it has no record"] if was_made else []
        entry = first_release.completed(stored, stamp, set(inputs), self._ledger)
        last = latest(entry)
        changes = [] if self.ran(entry, self.code(stamp["modules"])) else ["its code"]
        changes += self._changed_settings(last["settings"], params)
        found = [f"changed: {'; '.join(changes)}"] if changes else []
        for version in versions.since(stamp["script"], last["version"]).values():
            if not version.touches or version.touches(params, entry):
                found.append(f"corrected: {version.reason}")
        found = found or [*self._changed_inputs(entry, inputs), *self._damage(entry)][:1]
        found += [entry["unfinished"]] if "unfinished" in entry else []
        is_upgrade = any(last.get(key) != stamp[key] for key in ("release", "version"))
        if is_upgrade and self._is_run and not found:
            keep(stored, stamp, "an upgrade")  # From here on, all that it adds is tracked too.
        return found

    def code(self, modules: Iterable[str]) -> Code:
        return Code.of(sorted(modules), self._released)

    def ran(self, entry: Provenance, code: Code) -> bool:
        """Whether the job ran this code, or code that has been let stand for it."""
        return any(
            code.is_that_of(each["edits"])
            if "edits" in each
            else first_release.ran(entry, each["code"], code)
            for each in (entry["stamp"], *entry["kept"])
        )

    @cached_property
    def _released(self) -> dict[str, list[str]]:
        return released_source(FOLDER, may_note=self._is_run or bool(self._ledger))

    def _changed_settings(self, old: dict[str, Any], params: Params) -> Iterator[str]:
        """A param that an upgrade has added counts once it is set, and one it removed never."""
        new = tracked(params, self._digests, like=old)
        before = _flattened({key: value for key, value in old.items() if key in params})
        after = _flattened({key: value for key, value in new.items() if value or key in old})
        for key in sorted(key for key in before | after if before.get(key) != after.get(key)):
            values = [json.dumps(each.get(key)) for each in (before, after)]
            is_brief = max(map(len, values)) < DIGEST_LENGTH
            yield f"{key} ({' -> '.join(values)})" if is_brief else key

    def _changed_inputs(self, entry: Provenance, inputs: Sequence[str]) -> Iterator[str]:
        if set(inputs) != entry["inputs"].keys():
            yield "it reads other files now"
        for file, read in sorted(entry["inputs"].items()):
            if read and self._ledger.get(file, {}).get("digests", {}).get(file, read) != read:
                yield f"{file} has been made anew"

    def _damage(self, entry: Provenance) -> Iterator[str]:
        """Results may be deleted, but one that is there must be whole."""
        if (first := Path(entry["outputs"][0])).exists():
            for file, expected in entry["digests"].items():
                if file == str(first / CARD):  # 0.1.0 recorded it, though its owner may edit it.
                    continue
                if not Path(file).is_file():
                    yield f"{file} is missing"
                elif self._digests.of(Path(file)) != expected:
                    yield f"{file} has changed since it was made"


def _flattened(value: Any, key: str = "") -> dict[str, Any]:
    if not isinstance(value, dict) or (key and not value):
        return {key: value}
    parts = [_flattened(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()]
    return {path: item for part in parts for path, item in part.items()}
