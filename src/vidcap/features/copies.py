"""Held-out videos that are in the training split too, and so flatter every score."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidcap.features.file import FeatureFile
from vidcap.files.formats import Format

# Of the usual cosine distance between a training video and its nearest other. A fixed distance
# would not do: one camera's clips are all alike, and so is everything to a weak backbone.
NEAR_COPY = 0.1
_BLOCK, _ROUNDING = 1024, 1e-5
_COPIES = Format("copies", 1)


@dataclass(frozen=True)
class Copy:
    id: str
    split: str
    original: str  # In the training split.
    cosine: float | None  # Of their features; None for the same file, which is not trained on.


def save_copies(path: Path, copies: list[Copy]) -> None:
    _COPIES.write(path, {"copies": list(map(asdict, copies))}, indent=1)


def load_copies(path: Path) -> list[Copy]:
    return [Copy(**row) for row in _COPIES.read(path)["copies"]]


def find_copies(paths: Mapping[str, Path]) -> Iterator[Copy]:
    """By each split's features."""
    files = {split: FeatureFile(path) for split, path in paths.items()}
    pooled = {
        split: np.stack([file.read(id).mean(axis=0) for id in file.ids])
        for split, file in files.items()
        if file.ids
    }
    if len(pooled.get("train", ())) < 2:
        return
    centre = pooled["train"].mean(axis=0)  # What all videos share says nothing.
    train = _unit(pooled.pop("train") - centre)
    nearest = np.partition(train[:: -(-len(train) // _BLOCK)] @ train.T, -2)[:, -2]
    least = 1 - NEAR_COPY * (1 - np.median(nearest)) - _ROUNDING
    for split, vectors in pooled.items():
        for start in range(0, len(vectors), _BLOCK):
            cosines = _unit(vectors[start : start + _BLOCK] - centre) @ train.T
            for id, row in zip(files[split].ids[start:], cosines, strict=False):
                if row.max() >= least:
                    original = files["train"].ids[row.argmax()]
                    yield Copy(id, split, original, round(float(row.max()), 3))


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))
