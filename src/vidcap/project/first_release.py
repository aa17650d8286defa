"""How what vidcap 0.1.0 stored is read today. Nothing here, or in the JSON file, ever changes.

Its stamps held one digest of all a job's code, and that digest named the cache's folders. So
that those folders are still found, code that no one has edited goes by the same name.
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from vidcap.config.features import BACKBONES, BackboneSettings, FeatureSettings
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.files.formats import read_json
from vidcap.project.code import Code, read_module
from vidcap.project.provenance import Ledger, Provenance, Stamp

BACKBONE_MODULES = {
    name: f"vidcap.features.{name}_backbone" for name in ("timm", "transformers", "i3d")
}
_FEATURE_KEYS = ("backbone", "path", "width", "fps", "frames", "sampling")
_BACKBONE_KEYS = ("name", "model", "revision", "weights", "pooling", "window", "stride")
# The endings of inputs that a script has gained since. An entry is not stale for lacking them.
_ADDED_INPUTS = {
    "report_data": ("/copies.json",),
    "write_bundle": (".calibration.json", "/siglip-base-patch16-224/main.json"),
}


def code_name(script: str, modules: Iterable[str], edits: Mapping[str, str]) -> str:
    digests = _digests(script, *modules)
    plugins = {(name, each) for name, each in digests.items() if name not in _released()}
    return digest(digests) if edits.items() <= plugins else digest([digest(digests), edits])


def folder_keys(settings: FeatureSettings) -> dict[str, object]:
    """The keys that are always in the name of a feature set's folder. Others are when set."""
    backbone, keys = settings.backbone, set()
    if backbone and backbone.name in BACKBONE_MODULES:
        keys = set(_BACKBONE_KEYS)
    elif backbone and backbone.name not in BACKBONES.entries:
        keys = {"name", *type(backbone).model_fields.keys() - BackboneSettings.model_fields.keys()}
    return dict.fromkeys(_FEATURE_KEYS) | {"backbone": dict.fromkeys(keys)}


def ran(entry: Provenance, name: str, code: Code) -> bool:
    """Whether a stamp's one digest is that of today's plug-ins, with vidcap unedited."""
    digests = _digests(entry["stamp"]["script"], *entry["stamp"]["modules"])
    return digest(digests) == name and not any(each.startswith("vidcap.") for each in code.edits)


def completed(entry: Provenance, today: Stamp, inputs: set[str], ledger: Ledger) -> Provenance:
    """An entry with what the first stamps left out, taken to have been as it is today."""
    if "release" in entry["stamp"]:
        return entry
    read, added = dict(entry["inputs"]), _ADDED_INPUTS.get(today["script"], ())
    for file in read.keys() & ledger.keys() - inputs:
        if (sources := ledger[file]["inputs"]) and sources.keys() <= inputs:
            del read[file]  # What it was made of is read in its place.
            read |= sources
    return entry | {
        "stamp": entry["stamp"] | {"settings": today["settings"] | entry["stamp"]["settings"]},
        "inputs": dict.fromkeys(file for file in inputs if file.endswith(added)) | read,
        "digests": _output_digests(entry, ledger),
    }


def _output_digests(entry: Provenance, ledger: Ledger) -> dict[str, str]:
    """As a bundle's manifest has them, or the last job that read the output."""
    first = Path(entry["outputs"][0])
    if entry["stamp"]["script"] == "write_bundle":
        with suppress(VidcapError):
            files = read_json(first / "bundle.json")["files"]
            return {str(first / name): expected for name, expected in files.items()}
        return {str(first / "bundle.json"): ""}
    reader = ledger.readers.get(str(first))
    if reader and reader["made"] >= entry["made"] and first.is_file():
        return {str(first): reader["inputs"][str(first)]}
    return {}


@cache
def _digests(script: str, *modules: str) -> dict[str, str]:
    """Of the code that a script ran then, with the plug-ins as they are today."""
    released, packages = _released(), {module.partition(".")[0] for module in modules}
    own, imports = released.get(f"scripts/{script}", (script, []))
    digests, pending = {"": own}, [*imports, *modules]
    while pending:
        if (name := pending.pop()) in digests:
            continue
        top = name.partition(".")[0]
        lies_here = Path(f"{top}.py").is_file() or Path(top, "__init__.py").is_file()
        if name in released:
            digests[name], imports = released[name]
            pending += imports
        elif top != "vidcap" and (top in packages or lies_here) and (module := read_module(name)):
            digests[name] = module.digest
            pending += module.imports
    return digests


@cache
def _released() -> dict[str, Any]:
    """Each module's digest and imports."""
    return dict(json.loads(Path(__file__).with_suffix(".json").read_bytes()))
