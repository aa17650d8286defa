"""Frozen linear layers that multiply in 8 bits, for CPUs with units for that.

Weights have a scale for each output, and inputs one for each token, so nothing is calibrated and
a token's result does not depend on its batch. Both are first rotated, which leaves their product
as it is and spreads a transformer's few huge channels over their neighbours (Ashkboos et al.
2024). torch's own dynamic quantisation has one scale a batch, no rotation and no gradient.
"""

import math
from functools import cache, cached_property
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

BLOCK = 32  # Channels that are rotated together.


class Int8Product:
    """Stands in for a linear layer's `forward`. Gradients reach its inputs, in 8 bits too."""

    _made: ClassVar[WeakValueDictionary[int, "Int8Product"]] = WeakValueDictionary()

    def __init__(self, layer: nn.Linear) -> None:
        self._weight = layer.weight
        self._bias = None if layer.bias is None else layer.bias.float()

    @classmethod
    def of(cls, layer: nn.Linear) -> "Int8Product":
        """One for all the layers that share a weight."""
        return cls._made.setdefault(id(layer.weight), cls(layer))

    def __call__(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = _Multiply.apply(inputs, self)
        return outputs

    def forward(self, inputs: Tensor) -> Tensor:
        return _product(inputs, *self._by_output, self._bias)

    def backward(self, gradient: Tensor) -> Tensor:
        return _product(gradient, *self._by_input)

    @cached_property
    def _by_output(self) -> tuple[Tensor, Tensor]:
        return _quantised(self._weight.float())

    @cached_property
    def _by_input(self) -> tuple[Tensor, Tensor]:
        return _quantised(self._weight.float().T.contiguous())


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, product: Int8Product) -> Tensor:
        context.product = product
        return product.forward(inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.product.backward(gradient), None


def _product(inputs: Tensor, weight: Tensor, steps: Tensor, bias: Tensor | None = None) -> Tensor:
    rows, scales = _quantised(inputs.flatten(0, -2))
    outputs = inputs.new_empty(*inputs.shape[:-1], len(weight))
    flat = outputs.view(-1, len(weight))
    flat.copy_(torch._int_mm(rows, weight.T, out=flat.view(torch.int32))).mul_(steps.T)
    if bias is None:
        flat.mul_(scales)
    else:
        torch.addcmul(bias, flat, scales, out=flat)
    return outputs


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    """(rows, width), rotated and in 8 bits, and each row's scale, (rows, 1)."""
    block = math.gcd(rows.shape[1], BLOCK)
    rotated = (rows.reshape(-1, block) @ _rotation(block)).view(rows.shape)
    scales = torch.maximum(rotated.amax(1, True), -rotated.amin(1, True)).clamp_(min=1e-30) / 127
    return rotated.mul_(1 / scales).round_().to(torch.int8), scales


@cache
def _rotation(size: int) -> Tensor:
    with torch.inference_mode(False):
        return torch.from_numpy(hadamard(size) / math.sqrt(size)).float()
