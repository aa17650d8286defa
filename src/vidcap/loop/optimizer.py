"""Adam with clipping and a schedule, and a moving average of the weights."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.swa_utils import get_ema_multi_avg_fn

from vidcap.config.loop import LoopSettings


def rate_factor(settings: LoopSettings, step: int, done: float) -> float:
    """The share of the learning rate to use at `step` (from 1), when `done` of all epochs are."""
    warmup = min(1, step / max(settings.warmup_steps, 1))
    if settings.schedule == "inverse_sqrt":
        return min(warmup, math.sqrt(settings.warmup_steps / step))
    if settings.schedule == "cosine":
        return warmup * (1 + math.cos(math.pi * done)) / 2
    return warmup


class Adam:
    """PyTorch's fused Adam, with decoupled weight decay.

    This calls the function behind `torch.optim.Adam`, because the class imports the compiler,
    which was measured to add 1.2 s and 160 MB to every job.
    """

    def __init__(
        self, groups: Sequence[dict[str, Any]], settings: LoopSettings, device: torch.device
    ) -> None:
        defaults = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay}
        self._groups: list[dict[str, Any]] = [
            {**defaults, **group, "params": _learning(group["params"])} for group in groups
        ]
        self._clip_norm = settings.clip_norm
        self.weights = weights = [weight for group in self._groups for weight in group["params"]]
        self._means = {weight: torch.zeros_like(weight) for weight in weights}
        self._squares = {weight: torch.zeros_like(weight) for weight in weights}
        self._steps = {weight: torch.zeros((), device=device) for weight in weights}
        # 1 from the first loss or gradient that is not finite, after which no step changes a
        # weight. It stays on the device, so the host can look at it when it likes.
        self.diverged = torch.zeros((), device=device)

    def update(self, loss: Tensor | float, factor: float) -> None:
        """Use up the gradients that `loss` has left, at `factor` times the learning rates."""
        norms = [nn.utils.clip_grad_norm_(g["params"], self._clip_norm) for g in self._groups]
        self.diverged.masked_fill_(~sum(norms, self.diverged + loss).isfinite(), 1)
        for group in self._groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            with torch.no_grad():
                adam(
                    params=weights,
                    grads=[weight.grad for weight in weights],
                    exp_avgs=[self._means[weight] for weight in weights],
                    exp_avg_sqs=[self._squares[weight] for weight in weights],
                    state_steps=[self._steps[weight] for weight in weights],
                    lr=group["lr"] * factor,
                    beta1=0.9,
                    beta2=0.999,
                    eps=1e-8,
                    weight_decay=group["weight_decay"],
                    decoupled_weight_decay=True,
                    fused=True,
                    found_inf=self.diverged,
                    amsgrad=False,
                    max_exp_avg_sqs=[],
                    maximize=False,
                )
            for weight in weights:
                weight.grad = None

    def tensors(self) -> list[Tensor]:
        return [*self._means.values(), *self._squares.values(), *self._steps.values()]


class MovingAverage:
    """An exponential average of a model's weights. With a decay of 0 it does nothing."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self._decay = decay
        self._weights = [each.detach() for each in _learning(model.parameters())] if decay else []
        self._averages = [weight.clone() for weight in self._weights]

    def update(self, step: int) -> None:
        if self._decay:
            # Adam's bias correction, so that the random start has no share in the average.
            newest = (1 - self._decay) / (1 - self._decay**step)
            get_ema_multi_avg_fn(1 - newest)(self._averages, self._weights, step)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The model has the averaged weights for the length of the block."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def tensors(self) -> list[Tensor]:
        return self._averages

    def _swap(self) -> None:
        for weight, average in zip(self._weights, self._averages, strict=True):
            held = weight.clone()
            weight.copy_(average)
            average.copy_(held)


def _learning(weights: Iterable[Tensor]) -> list[Tensor]:
    return [weight for weight in weights if weight.requires_grad]
