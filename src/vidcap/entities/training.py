"""Training the tagger: class-weighted binary cross-entropy, stopped on validation F1."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidcap.config.entities import TaggerSettings
from vidcap.entities.labels import Labels, f1_scores, load_entity_vocabulary
from vidcap.entities.tagger import Tagger, check_width, file_names, tag
from vidcap.errors import VidcapError
from vidcap.features.file import JoinedFeatures
from vidcap.loop.fit import fit
from vidcap.loop.masked import Masked, move, pad
from vidcap.loop.run import Run

logger = logging.getLogger(__name__)


def train_tagger(
    train_features: Sequence[Path],
    val_features: Sequence[Path],
    mined_train: Path,
    mined_val: Path,
    vocabulary: Path,
    settings: TaggerSettings,
    run: Run,
    held_out: Collection[str] = (),
) -> None:
    """Leave a tagger in `run.folder`, trained on all the training videos but those `held_out`."""
    counts = load_entity_vocabulary(vocabulary)
    train = Examples(train_features, mined_train, list(counts), held_out)
    val = Examples(val_features, mined_val, list(counts))
    check_width(val.features, train.features.width)
    fit(
        lambda: TaggerTask(train, val, counts, settings, run.device),
        settings,
        run,
        finish=lambda task: task.model.describe(run.folder),
    )


def class_weights(counts: Sequence[int], rarest: float) -> Tensor:
    """Linear in a class's count, from 1 for the commonest to `rarest` for the rarest."""
    rarity = (max(counts) - torch.tensor(counts)) / max(max(counts) - min(counts), 1)
    return 1 + (rarest - 1) * rarity  # (C,)


class Examples:
    """The videos of a split that have both features and captions."""

    def __init__(
        self,
        features: Sequence[Path],
        mined: Path,
        entities: Sequence[str],
        held_out: Collection[str] = (),
    ) -> None:
        self.features, self.labels = JoinedFeatures(features), Labels(mined, entities)
        captioned = [video for video in self.labels.positions if video not in held_out]
        self.videos = [video for video in captioned if video in self.features]
        names = file_names(self.features)
        if not self.videos:
            raise VidcapError(
                f"No video has both features in {names} and captions in {mined}. The tagger needs "
                "some in the training split and in the validation split."
            )
        if missing := [video for video in captioned if video not in self.features]:
            message = '%s: %d captioned videos, such as "%s", have no features and are left out.'
            logger.warning(message, names, len(missing), missing[0])


@dataclass(frozen=True)
class Batch:
    features: Masked
    present: Tensor  # (B, C) bool

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.features.to(device), move(self.present, device))


class TaggerTask:
    monitor = "val_F1"

    def __init__(
        self,
        train: Examples,
        val: Examples,
        counts: Mapping[str, int],
        settings: TaggerSettings,
        device: torch.device,
    ) -> None:
        self.train, self.val, self.settings = train, val, settings
        self.model = self.trainable = Tagger(settings, train.features.width, list(counts)).to(
            device
        )
        self.weights = class_weights(list(counts.values()), settings.rarest_weight).to(device)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": self.model.parameters()}]

    def plan_epoch(self, rng: np.random.Generator) -> list[list[str]]:
        videos = [self.train.videos[index] for index in rng.permutation(len(self.train.videos))]
        size = self.settings.batch_videos
        return [videos[start : start + size] for start in range(0, len(videos), size)]

    def load(self, plan: list[str]) -> Batch:
        features = pad([self.train.features.read(video) for video in plan])
        return Batch(features, torch.from_numpy(self.train.labels.matrix(plan)))

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        logits = self.model.logits(batch.features).float()  # (B, C)
        # `weight` scales both terms, as in the paper; `pos_weight` would scale only the first.
        loss = F.binary_cross_entropy_with_logits(
            logits, batch.present.float(), weight=self.weights
        )
        return loss, {}

    def validate(self) -> dict[str, float]:
        scored = tag(self.model, self.val.features, self.val.videos)
        chosen = ((video, scores >= self.settings.threshold) for video, scores in scored)
        return {f"val_{name}": value for name, value in f1_scores(chosen, self.val.labels).items()}
