"""A split's captions and inputs, and the batches that training makes of them."""

import logging
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import BatchSettings
from vidcap.corpus.clips import load_clips, references
from vidcap.errors import VidcapError
from vidcap.loop.masked import Inputs
from vidcap.models.inputs import InputFiles, moved

logger = logging.getLogger(__name__)

Plan = NDArray[np.int32]  # (videos, captions_per_video): captions by number, or NO_CAPTION.
NO_CAPTION = -1


@dataclass(frozen=True)
class SplitFiles:
    clips: Path
    features: Sequence[Path]
    entities: Path | None = None  # The tagger's scores.


class SplitData:
    """The clips of a split that have both captions and inputs."""

    def __init__(self, files: SplitFiles, settings: CaptionerSettings, purpose: str) -> None:
        self.inputs = InputFiles(settings, files.features, files.entities)
        captioned = references(load_clips(files.clips))
        self.references = {id: each for id, each in captioned.items() if id in self.inputs}
        self.ids = list(self.references)
        if not captioned:
            raise VidcapError(
                f"{files.clips} has no {purpose} clips with captions. Give that split some in "
                "the annotations."
            )
        if not self.ids:
            raise VidcapError(
                f"None of the {len(captioned)} {purpose} clips in {files.clips} is in "
                f"{self.inputs.name}. The data report says why their videos failed."
            )
        if absent := len(captioned) - len(self.ids):
            logger.warning("%d %s clips have no features, and are left out.", absent, purpose)


@dataclass(frozen=True)
class Batch:
    ids: list[str]
    inputs: Inputs
    captions: list[list[str]]  # Each video's.

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.ids, moved(self.inputs, device), self.captions)


class Batches:
    """Reads the inputs when a batch asks for them."""

    def __init__(self, data: SplitData, settings: BatchSettings) -> None:
        self.data, self.settings = data, settings
        self._captions = [caption for each in data.references.values() for caption in each]
        self._first_captions = np.cumsum([0, *map(len, data.references.values())])  # (videos + 1,)

    def plan(self, rng: np.random.Generator) -> list[Plan]:
        """Deal each video's captions into groups, and the shuffled groups into batches."""
        slots, size = self.settings.captions_per_video, self.settings.batch_videos
        dealt = array("i")
        for first, count in zip(self._first_captions, np.diff(self._first_captions), strict=False):
            chosen = first + rng.permutation(count)[: self.settings.epoch_captions]
            dealt.extend(chosen.tolist() + [NO_CAPTION] * (-len(chosen) % slots))
        groups = rng.permutation(np.array(dealt, np.int32).reshape(-1, slots))
        return [groups[first : first + size] for first in range(0, len(groups), size)]

    def load(self, plan: Plan) -> Batch:
        videos = np.searchsorted(self._first_captions, plan[:, 0], side="right") - 1
        ids = [self.data.ids[video] for video in videos]
        captions = [[self._captions[n] for n in row if n != NO_CAPTION] for row in plan.tolist()]
        return Batch(ids, self.data.inputs.read(ids), captions)
