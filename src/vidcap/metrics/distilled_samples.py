"""Captions sampled from a captioner for its training videos, which distillation learns from."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vidcap.files.formats import Format, damaged

_SAMPLES = Format("samples", 1)


def save_samples(path: Path, samples: Mapping[str, Sequence[str]]) -> None:
    _SAMPLES.write(path, {"samples": {id: list(captions) for id, captions in samples.items()}})


def load_samples(path: Path) -> dict[str, list[str]]:
    samples = _SAMPLES.read(path).get("samples")
    if not isinstance(samples, dict):
        raise damaged(path, "it holds no samples")
    return samples
