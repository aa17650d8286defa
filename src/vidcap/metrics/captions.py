"""The caption files that vidcap writes: a system's, in COCO results format, and its seeds'."""

from collections.abc import Mapping
from pathlib import Path

from vidcap.files.formats import Format, damaged, read_json, write_json

_SEEDS = Format("seed_captions", 1)


def save_captions(path: Path, captions: Mapping[str, str]) -> None:
    rows = [{"image_id": id, "caption": caption} for id, caption in captions.items()]
    write_json(path, rows, indent=1)


def load_captions(path: Path) -> dict[str, str]:
    try:
        return {str(row["image_id"]): row["caption"] for row in read_json(path)}
    except (KeyError, TypeError) as error:
        raise damaged(path, "it is not in COCO results format") from error


def save_seed_captions(path: Path, captions: Mapping[str, Mapping[str, str]]) -> None:
    """Save each model's own captions under its label. A baseline has no models."""
    _SEEDS.write(path, {"seeds": {label: dict(each) for label, each in captions.items()}})


def load_seed_captions(path: Path) -> dict[str, dict[str, str]]:
    seeds = _SEEDS.read(path).get("seeds")
    if not isinstance(seeds, dict):
        raise damaged(path, "it lists no seeds")
    return seeds


def write_challenge_json(captions: Path, output: Path) -> None:
    """Turn a COCO results file into `{videoID: caption}`, as the VATEX challenge takes it."""
    write_json(output, load_captions(captions), indent=1)
