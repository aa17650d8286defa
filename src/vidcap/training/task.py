"""What both objectives share: the model they start with, batches, cross-entropy, validation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import BatchSettings
from vidcap.decoding.sampling import Sample
from vidcap.errors import VidcapError
from vidcap.metrics.cider import CiderD
from vidcap.models.inputs import moved
from vidcap.models.memory import Memory
from vidcap.models.model import Captions, Model, TrainingData
from vidcap.text.tokenize import ptb_tokens
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.data import Batch, Batches, Plan, SplitData

VALIDATION_VIDEOS = 64  # Decoded side by side.


def cross_entropy(model: Model, memory: Memory, captions: Captions, smoothing: float = 0) -> Tensor:
    """Equation 5: summed over a caption's tokens, and averaged over captions."""
    log_probs = model.log_probs(memory, captions, smoothing, limit=model.settings.max_length).values
    return -log_probs.sum() / len(log_probs)


def training_data(train: SplitData, vocabulary: Path | None) -> TrainingData:
    words = Vocabulary.load(vocabulary) if vocabulary else None
    return TrainingData(train.inputs, train.references, words)


def transferred(
    old: Model, start: Path, settings: CaptionerSettings, train: SplitData, vocabulary: Path | None
) -> Model:
    """`old`, from the folder `start`, ready for other data."""
    old.check(train.inputs)
    try:
        return old.transferred(settings, training_data(train, vocabulary))
    except RuntimeError as error:
        before, now = old.settings.model_dump(), settings.model_dump()
        changes = [f"{key}: {before.get(key)}" for key in now if now[key] != before.get(key)]
        raise VidcapError(
            f"{start} does not fit this system's captioner. To start from it, use its settings "
            f"({', '.join(changes)})."
        ) from error


class CaptioningTask:
    """All of the loop's `Task` but the loss."""

    monitor = "val_cider"

    def __init__(
        self, trained: Model, train: SplitData, val: SplitData, settings: BatchSettings
    ) -> None:
        trained.check(train.inputs)
        trained.check(val.inputs)
        self.trained, self.val = trained, val
        self.model = trained.network
        self.trainable: nn.Module = self.model
        self.batches = Batches(train, settings)
        self.cider = CiderD(
            {id: [ptb_tokens(caption) for caption in each] for id, each in val.references.items()}
        )

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.model.parameters())}]

    def plan_epoch(self, rng: np.random.Generator) -> list[Plan]:
        return self.batches.plan(rng)

    def load(self, plan: Plan) -> Batch:
        return self.batches.load(plan)

    def validate(self) -> dict[str, float]:
        return self.score(self.caption_validation())

    @torch.no_grad()
    def caption_validation(self) -> list[Sample]:
        """Greedily, so that the choice of weights does not depend on the decoding settings."""
        model, found = self.trained, []
        for first in range(0, len(self.val.ids), VALIDATION_VIDEOS):
            inputs = self.val.inputs.read(self.val.ids[first : first + VALIDATION_VIDEOS])
            found += model.greedy(model.encode(moved(inputs, model.device)))
        return found

    def score(self, found: Sequence[Sample]) -> dict[str, float]:
        captions = [each.caption for each in found]
        cider = self.cider.score(self.val.ids, [ptb_tokens(caption) for caption in captions])
        return {"val_cider": 100 * float(cider.mean()), "val_distinct": len(set(captions))}
