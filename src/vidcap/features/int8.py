"""Frozen linear layers that multiply in 8 bits, for CPUs with AVX2 or better.

Weights have a scale for each output, and inputs one for each token, so nothing is calibrated and
a token's result does not depend on its batch. Both are first rotated, which leaves their product
as it is and spreads a transformer's few huge channels over their neighbours (Ashkboos et al.
2024). torch's own dynamic quantisation has one scale a batch, no rotation and no gradient.
All that lies between the products is in bfloat16, if the CPU has units for that too.
"""

import math
from functools import cache, cached_property
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

BLOCK = 32  # Channels that are rotated together.
_LARGEST = 126  # In bfloat16, 127 could round up to 128.


def between_products() -> torch.dtype:
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Int8Product:
    """Stands in for a linear layer's `forward`. Gradients reach its inputs, in 8 bits too."""

    _made: ClassVar[WeakValueDictionary[int, "Int8Product"]] = WeakValueDictionary()

    def __init__(self, layer: nn.Linear) -> None:
        self._weight = layer.weight
        self._bias = None if layer.bias is None else layer.bias.to(between_products())

    @classmethod
    def of(cls, layer: nn.Linear) -> "Int8Product":
        """One for all the layers that share a weight."""
        return cls._made.setdefault(id(layer.weight), cls(layer))

    def __call__(self, inputs: Tensor) -> Tensor:
        if not inputs.requires_grad:
            return self.forward(inputs)
        outputs: Tensor = _Multiply.apply(inputs, self)
        return outputs

    def forward(self, inputs: Tensor) -> Tensor:
        return self._by_output.times(inputs, self._bias)

    def backward(self, gradient: Tensor) -> Tensor:
        return self._by_input.times(gradient)

    @cached_property
    def _by_output(self) -> "_Matrix":
        return _Matrix(self._weight)

    @cached_property
    def _by_input(self) -> "_Matrix":
        return _Matrix(self._weight.T)


class _Matrix:
    """Laid out once for oneDNN, which is twice as fast on the few rows of a decoding step."""

    def __init__(self, weight: Tensor) -> None:
        self._levels, self._steps = quantised_weight(weight)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        if torch.cpu._is_avx2_supported():
            self._levels = torch.ops.onednn.qlinear_prepack(self._levels, None)

    def times(self, inputs: Tensor, bias: Tensor | None = None) -> Tensor:
        rows, scales = _quantised(inputs.flatten(0, -2))
        if self._levels.is_mkldnn:
            unsigned = rows.view(torch.uint8).add_(128)  # Its fast kernels take no others.
            flat: Tensor = torch.ops.onednn.qlinear_pointwise(
                *(unsigned, 1.0, 128, self._levels, self._steps, self._zeros, None),
                *(1.0, 0, scales.dtype, "none", [], ""),
            )
        else:
            flat = (torch._int_mm(rows, self._levels.T) * self._steps).to(scales.dtype)
        flat = flat.mul_(scales) if bias is None else torch.addcmul(bias, flat, scales, out=flat)
        return flat.view(*inputs.shape[:-1], -1)


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, product: Int8Product) -> Tensor:
        context.product = product
        return product.forward(inputs).detach()  # peft adds to it in place, which no view allows.

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.product.backward(gradient), None


def quantised_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Its levels, and what one is worth for each output, against inputs that are rotated."""
    # Without VNNI, two products are added in 16 bits, which overflow unless weights have only 7.
    largest = _LARGEST if torch.cpu._is_vnni_supported() else _LARGEST // 2
    parts = weight.detach().split(128)  # These stay in the cache.
    levels, steps = map(torch.cat, zip(*(_quantised(rows, largest) for rows in parts), strict=True))
    return levels, steps[:, 0].float() / math.gcd(weight.shape[1], BLOCK)


def _quantised(rows: Tensor, largest: int = _LARGEST) -> tuple[Tensor, Tensor]:
    """(rows, width), rotated and in 8 bits, and each row's scale, (rows, 1)."""
    block, dtype = math.gcd(rows.shape[1], BLOCK), between_products()
    rotated = (rows.to(dtype).reshape(-1, block) @ rotation(block, dtype)).view(rows.shape)
    scales = rotated.abs().amax(1, True).clamp_(min=1e-30).div_(largest)
    return rotated.div_(scales).round_().to(torch.int8), scales


@cache
def rotation(size: int, dtype: torch.dtype) -> Tensor:
    """Not normalised, so that it is exact in any precision."""
    with torch.inference_mode(False):
        return torch.from_numpy(hadamard(size)).to(dtype)
