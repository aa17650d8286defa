"""What both objectives share: batches, the cross-entropy term, and validation."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidcap.config.training import BatchSettings
from vidcap.metrics.cider import CiderD
from vidcap.models.base import Captioner
from vidcap.models.inputs import moved
from vidcap.models.memory import Memory
from vidcap.models.packed import Packed
from vidcap.models.trained import TrainedModel
from vidcap.search.sampling import greedy
from vidcap.text.tokenize import ptb_tokens
from vidcap.text.vocabulary import END, Vocabulary
from vidcap.training.data import Batch, Batches, Plan, SplitData

VALIDATION_VIDEOS = 64  # Decoded side by side.


def cross_entropy(
    model: Captioner, memory: Memory, captions: Packed, label_smoothing: float = 0
) -> Tensor:
    """Equation 5: summed over a caption's tokens, and averaged over captions."""
    logits = model.logits(model(memory, captions))  # (tokens, vocabulary)
    loss = F.cross_entropy(
        logits, captions.targets, reduction="sum", label_smoothing=label_smoothing
    )
    return loss / len(captions)


class Written(NamedTuple):
    captions: list[str]
    ended: list[bool]  # False where the length limit cut a caption short.


def written(rows: list[list[int]], vocabulary: Vocabulary) -> Written:
    return Written([vocabulary.decode(row) for row in rows], [END in row for row in rows])


class CaptioningTask:
    """All of the loop's `Task` but the loss."""

    monitor = "val_cider"

    def __init__(
        self, trained: TrainedModel, train: SplitData, val: SplitData, settings: BatchSettings
    ) -> None:
        trained.check(val.inputs)
        self.trained, self.val = trained, val
        self.model = trained.captioner
        self.trainable: nn.Module = self.model
        self.batches = Batches(train, trained.vocabulary, self.model.max_length, settings)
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
    def caption_validation(self) -> Written:
        """Greedily, so that the choice of weights does not depend on the decoding settings."""
        rows, device = [], self.model.output_bias.device
        for first in range(0, len(self.val.ids), VALIDATION_VIDEOS):
            inputs = self.val.inputs.read(self.val.ids[first : first + VALIDATION_VIDEOS])
            rows += greedy([self.model], [self.model.read(moved(inputs, device))]).tokens.tolist()
        return written(rows, self.trained.vocabulary)

    def score(self, found: Written) -> dict[str, float]:
        cider = self.cider.score(self.val.ids, [ptb_tokens(caption) for caption in found.captions])
        return {"val_cider": 100 * float(cider.mean()), "val_distinct": len(set(found.captions))}
