"""What lets an upgrade keep finished results.

A stamp's code is only what differs from the code that vidcap ships, so a release may move and
rewrite its modules freely. What changes a result is listed here, as a correction.
"""

import json
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from vidcap import snakefile
from vidcap.files.digests import digest, file_digest
from vidcap.files.source import code_of, read_module, source_digest
from vidcap.project.shards import failures, video_corrections
from vidcap.video.corrections import CORRECTIONS as VIDEO_CORRECTIONS

WORKFLOW = Path(snakefile()).with_name("workflow")
SCRIPTS = WORKFLOW / "scripts"
SHIPPED = WORKFLOW / "releases" / "shipped.json"  # `make shipped` writes it.

# What else of release 0.1.0 went into the names of the cache's folders.
FIRST_BACKBONES = {
    name: f"vidcap.features.{name}_backbone" for name in ("timm", "transformers", "i3d")
}
FIRST_FEATURE_KEYS = ("backbone", "path", "width", "fps", "frames", "sampling")
FIRST_BACKBONE_KEYS = ("name", "model", "revision", "weights", "pooling", "window", "stride")
# The scripts and registries' modules that records may name, for `vidcap keep`.
RENAMED = {
    "caption_by_consensus": "caption_split",
    "caption_with_bundle": "caption_split",
    "vidcap.features.i3d_backbone": "vidcap.features.i3d",
}
# The endings of inputs that a script has gained. A record that lacks them is not stale for it.
ADDED_INPUTS = {
    "report_data": ("/copies.json",),
    "write_table": ("/data_report.json",),
    "write_bundle": (".calibration.json", "/siglip-base-patch16-224/main.json"),
}


@dataclass(frozen=True)
class Correction:
    """A wrong result that has been mended. Jobs that ran without it, and that it touches, rerun."""

    text: str
    scripts: tuple[str, ...]
    # Given a job's arguments and its record. If there is none, it touches every job, and frames
    # and features go to new folders of the cache.
    touches: Callable[[Mapping[str, Any], Mapping[str, Any]], bool] | None = None


def _has_video(name: str, arguments: Mapping[str, Any], record: Mapping[str, Any]) -> bool:
    sources = arguments["sources"].value
    return any(name in video_corrections(each.path) for each in sources if each.verify)


def _could_not_open(arguments: Mapping[str, Any], record: Mapping[str, Any]) -> bool:
    failed = failures(filter(Path.exists, map(Path, record["outputs"])))
    causes = [failed.get(each.id, "") for each in arguments["sources"].value if each.verify]
    return any(re.search("no such file|Permission denied|Input/output", c, re.I) for c in causes)


def _has_other_clips(arguments: Mapping[str, Any], record: Mapping[str, Any]) -> bool:
    return bool(arguments["clips"].identity != record["stamp"]["settings"]["clips"])


def _has_features(arguments: Mapping[str, Any], record: Mapping[str, Any]) -> bool:
    """To gather deleted features again would rerun all that was trained on them."""
    return all(map(Path.exists, map(Path, arguments["compared"].value)))


_READ_VIDEOS = ("decode_videos", "extract_features")
CORRECTIONS = {
    **{
        name: Correction(text, _READ_VIDEOS, partial(_has_video, name))
        for name, text in VIDEO_CORRECTIONS.items()
    },
    "unopened-videos": Correction(
        "a video that could not be opened for a while is tried again", _READ_VIDEOS, _could_not_open
    ),
    "annotations": Correction(
        "unless you have edited them, the annotations had been misread; see `vidcap inspect`",
        ("write_corpus",),
        _has_other_clips,
    ),
    "shared-videos": Correction(
        "copies of training videos in other splits are reported", ("report_data",), _has_features
    ),
}


@dataclass(frozen=True)
class Code:
    """All that a script runs."""

    digests: dict[str, str]  # By module.
    edits: dict[str, str]  # Those that are not as shipped, plug-ins among them.

    def is_that_of(self, edits: Mapping[str, str]) -> bool:
        """An earlier edit that has since been shipped is still the same code."""
        return edits.items() <= self.digests.items() and self.edits.keys() <= edits.keys()


@cache
def current_code(script: str, modules: tuple[str, ...]) -> Code:
    digests, edits = {}, {}
    for name, module in code_of(SCRIPTS / f"{script}.py", modules).items():
        name = name or f"scripts/{script}"
        digests[name], shipped = module.digest, _read(SHIPPED).get(name, [])
        # Another Python may write the same syntax tree otherwise, so the bytes count too.
        if module.digest not in shipped and file_digest(module.path) not in shipped:
            edits[name] = module.digest
    return Code(digests, edits)


def first_code(script: str, modules: Iterable[str]) -> dict[str, str]:
    """The digests in a stamp of release 0.1.0, with the plug-ins as they are today."""
    released, modules = _read(SHIPPED.with_name("0.1.0.json")), list(modules)
    packages = {module.partition(".")[0] for module in modules}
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
def code_name(script: str, modules: tuple[str, ...], first_modules: tuple[str, ...]) -> str:
    """One digest for the code. It names folders of the cache, so unedited code has 0.1.0's."""
    edits, first = current_code(script, modules).edits, first_code(script, first_modules)
    name = digest(first)
    if not edits.items() <= {(k, v) for k, v in first.items() if not k.startswith("vidcap.")}:
        name = digest([name, edits])
    everywhere = [
        key for key, each in CORRECTIONS.items() if script in each.scripts and not each.touches
    ]
    return digest([name, everywhere]) if everywhere else name


def shipped_digests() -> str:
    """What shipped.json should hold."""
    source = WORKFLOW.parent / "src"
    files = {f"scripts/{path.stem}": path for path in SCRIPTS.glob("*.py")}
    for path in source.glob("vidcap/**/*.py"):
        files[".".join(path.relative_to(source).with_suffix("").parts)] = path
    lines = [
        f'"{name.removesuffix(".__init__")}": ["{source_digest(path)}", "{file_digest(path)}"]'
        for name, path in sorted(files.items())
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


@cache
def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


if __name__ == "__main__":
    if "--check" not in sys.argv:
        SHIPPED.write_text(shipped_digests())
    elif SHIPPED.read_text() != shipped_digests():
        sys.exit(
            f"{SHIPPED.name} is out of date. `make shipped` declares that your changes alter no "
            "result, but for the corrections in vidcap/project/releases.py."
        )
