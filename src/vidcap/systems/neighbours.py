"""The training videos that resemble a video, and how much each one says about it.

Kernel ridge regression predicts any property of a video as a weighted sum of that property over
the training videos. The weights, (K + ridge I)^-1 k, do not depend on the property, so they serve
for the score of every caption. Unlike plain similarities, they discount videos that repeat others.
"""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy.linalg import cho_factor, cho_solve

from vidcap.config.consensus import ConsensusSettings
from vidcap.corpus.clips import load_clips, references
from vidcap.errors import VidcapError
from vidcap.features.copies import NEAR_COPY
from vidcap.features.file import JoinedFeatures, Rows
from vidcap.files.atomic import atomic_path
from vidcap.files.formats import Format, damaged

logger = logging.getLogger(__name__)

_NEIGHBOURS = Format("neighbours", 1)
_ARRAYS = ("mean", "deviation", "vectors")
SAME_VIDEO = 0.9999  # From this cosine on, two videos are one.
# bfloat16 and int8 move a video further, but far less than the way to the next one: see NEAR_COPY.
ROUNDED_VIDEO = 0.99


class Weights(NamedTuple):
    videos: NDArray[np.int64]  # Places in the index, the heaviest first.
    values: NDArray[np.float64]  # They sum to 1, and may be negative.


@dataclass(frozen=True, eq=False)
class Neighbours:
    settings: ConsensusSettings
    ids: Sequence[str]
    captions: Sequence[Sequence[str]]
    mean: NDArray[np.float32]  # (width,)
    deviation: NDArray[np.float32]  # (width,)
    vectors: NDArray[np.float32]  # (videos, width), of unit length

    @classmethod
    def build(
        cls,
        captions: Mapping[str, Sequence[str]],
        features: Iterable[Rows],  # In the order of `captions`.
        settings: ConsensusSettings,
    ) -> Self:
        pooled = np.stack([_pooled(rows) for rows in features])
        mean, variance = pooled.mean(axis=0), pooled.var(axis=0)
        # A unit that is nearly silent in training must not be magnified without bound later.
        deviation = np.sqrt(variance.clip(min=0.01 * variance.mean() or 1.0))
        for block in np.array_split(pooled, len(pooled) // 4096 + 1):  # In place, to spare memory.
            block[:] = _unit((block - mean) / deviation)
        return cls(settings, list(captions), list(captions.values()), mean, deviation, pooled)

    @property
    def width(self) -> int:
        return len(self.mean)

    def weigh(self, rows: Rows) -> Weights:
        """A training video is known by its features, whatever its name, and is left out."""
        cosines = self.vectors @ _unit((_pooled(rows) - self.mean) / self.deviation)
        others = np.flatnonzero(~self._is_same(cosines))
        nearest = np.argsort(-cosines[others], kind="stable")[: self.settings.neighbours]
        videos = others[nearest]
        values = self._regress(videos, cosines[videos])
        order = np.argsort(-values, kind="stable")
        return Weights(videos[order], values[order])

    def _is_same(self, cosines: NDArray[np.float32]) -> NDArray[np.bool_]:
        same, best = cosines >= SAME_VIDEO, cosines.max()
        if best < ROUNDED_VIDEO or same.any():
            return same
        from_nearest = self.vectors @ self.vectors[cosines.argmax()]
        copies = from_nearest >= SAME_VIDEO
        gap = 1 - from_nearest[~copies].max(initial=-1)
        return copies if 1 - best < NEAR_COPY * gap else same

    def _regress(
        self, videos: NDArray[np.int64], cosines: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        vectors = self.vectors[videos]
        kernel = _kernel(vectors @ vectors.T) + self.settings.ridge * np.eye(len(videos))
        targets = np.stack([_kernel(cosines), np.ones(len(videos))], axis=1)
        weights, prior = cho_solve(cho_factor(kernel), targets).T
        # The intercept: what the neighbours leave unexplained goes to the typical video.
        return np.asarray(weights + (1 - weights.sum()) * prior / prior.sum())

    def save(self, path: Path) -> None:
        content = {
            "settings": self.settings.model_dump(mode="json"),
            "ids": self.ids,
            "captions": self.captions,
        }
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        # As an array, since a safetensors header is limited in size.
        arrays["json"] = np.frombuffer(json.dumps(content).encode(), np.uint8)
        with atomic_path(path) as scratch:
            scratch.touch()
            mode = scratch.stat().st_mode  # save_file would let only the owner read it.
            try:
                save_file(arrays, scratch, _NEIGHBOURS.header)  # save would make two more copies.
            except SafetensorError as error:
                raise VidcapError(f"{path} could not be written: {error}") from error
            scratch.chmod(mode)

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise VidcapError(f"{path} does not exist. Check the path, or build it first.")
        try:
            with safe_open(path, "numpy") as file:
                _NEIGHBOURS.check(path, file.metadata() or {})
                content = json.loads(file.get_tensor("json").tobytes())
                arrays = [file.get_tensor(name) for name in _ARRAYS]
            settings = ConsensusSettings.model_validate(content["settings"])
            return cls(settings, content["ids"], content["captions"], *arrays)
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise damaged(path, error) from error


def build_neighbours(
    clips: Path, features: Sequence[Path], settings: ConsensusSettings, output: Path
) -> None:
    """Index the training clips that have both captions and features."""
    joined = JoinedFeatures(features)
    captioned = references(load_clips(clips))
    captions = {id: each for id, each in captioned.items() if id in joined}
    if len(captions) < 2:
        raise VidcapError(
            f"{clips}: consensus needs two or more training clips with captions and features, "
            f"and there are {len(captions)}. See the data report."
        )
    if absent := len(captioned) - len(captions):
        logger.warning("%d training clips have no features, and are left out.", absent)
    Neighbours.build(captions, map(joined.read, captions), settings).save(output)


def _pooled(rows: Rows) -> NDArray[np.float32]:
    if not np.isfinite(rows).all():
        raise VidcapError("A video's features are not finite. Extract or import them again.")
    return np.asarray(rows.mean(axis=0), np.float32)


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(norms > 0, norms, 1), np.float32)


def _kernel(cosines: NDArray[np.float32]) -> NDArray[np.float64]:
    """The Gaussian kernel on unit vectors."""
    return np.exp(cosines - 1, dtype=np.float64)
