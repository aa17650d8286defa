"""All that the loop needs to know about what it trains."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from torch import Tensor, nn

Plan = TypeVar("Plan")
Batch = TypeVar("Batch")


class Task(Protocol[Plan, Batch]):
    """To resume exactly, keep all that changes in `trainable`, and draw random numbers only from
    torch's default generators and the one that `plan_epoch` is given."""

    @property
    def model(self) -> nn.Module:
        """What is kept as the weights, whole. Beside a large frozen model, the adapters alone."""

    @property
    def trainable(self) -> nn.Module:
        """All that is optimised and checkpointed: the model, and any helper such as a baseline.

        A parameter that requires no gradient has no optimiser state, average or checkpoint.
        """

    @property
    def monitor(self) -> str:
        """The figure of `validate` to maximise."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Each has "params", is clipped by itself, and may set its "lr" and "weight_decay"."""

    def plan_epoch(self, rng: np.random.Generator) -> Sequence[Plan]:
        """Cheap descriptions of an epoch's batches."""

    def load(self, plan: Plan) -> Batch:
        """CPU tensors with a `.to(device)`. Nothing random: it may run in another thread."""

    def loss(self, batch: Batch) -> tuple[Tensor, Mapping[str, Tensor | float]]:
        """The loss, and any figures to average into the history."""

    def validate(self) -> Mapping[str, float]:
        """Called in evaluation mode, without gradients."""
