"""A linear layer for use inside a loop over time.

Left alone, autograd forms a whole weight gradient at every step and adds them up, which for a few
dozen rows costs more in memory traffic than in arithmetic. Inside `one_gradient_product()`, each
step only notes its input and its output's gradient, and a single product at the end does the rest.

Measured on one CPU core, a sampled batch takes 7% less time at the paper's size and 12% less at 256
wide. A cross-entropy batch gains 2% at most.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Tape = list[tuple[Tensor, Tensor]]  # Each step's input, and the gradient of its output.
_tapes: ContextVar[dict[Tensor, tuple[Tensor, Tape]] | None] = ContextVar("tapes", default=None)


class StepLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return step_linear(input, self.weight, self.bias)


@contextmanager
def one_gradient_product() -> Iterator[None]:
    """Wrap the forward pass of a loop. Values and gradients are the same as without it."""
    token = _tapes.set({})
    try:
        yield
    finally:
        _tapes.reset(token)


def step_linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    tapes = _tapes.get()
    if tapes is None or not torch.is_grad_enabled():
        return F.linear(rows, weight, bias)
    if weight not in tapes:
        kind = weight.device.type
        mixed = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
        fresh: Tape = []
        cast = weight.to(torch.get_autocast_dtype(kind)) if mixed else weight
        tapes[weight] = _AllSteps.apply(cast, fresh), fresh
    shared, tape = tapes[weight]
    output: Tensor = _OneStep.apply(rows.to(shared.dtype), shared, bias, tape)
    return output


class _OneStep(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None, tape: Tape) -> Tensor:
        ctx.save_for_backward(rows, weight)
        ctx.tape = tape
        return F.linear(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        for_rows, for_weight, for_bias, _ = ctx.needs_input_grad
        flat = gradient.flatten(0, -2)
        if for_weight:
            ctx.tape.append((rows.detach().flatten(0, -2), flat))
        return (
            gradient @ weight if for_rows else None,
            None,
            flat.sum(0) if for_bias else None,
            None,
        )


class _AllSteps(torch.autograd.Function):
    """Stands between the weight and the steps, so autograd reaches it after the last of them."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, tape: Tape) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.tape = tape
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, None]:
        rows, gradients = (torch.cat(parts) for parts in zip(*ctx.tape, strict=True))
        ctx.tape.clear()
        return gradients.T @ rows, None
