"""Centring and scaling features by statistics that travel with the weights."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from vidcap.loop.masked import Masked

# Adam moves each weight alike, so a wide row of unit variances would saturate the layer it enters.
LONGEST_ROW = 4  # The root mean square of the rows' lengths.


class Standardize(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def measure(self, videos: Iterable[NDArray[np.float32]]) -> None:
        count, total, squares = 0, np.zeros(len(self.mean)), np.zeros(len(self.mean))
        for rows in videos:
            count += len(rows)
            total += rows.sum(axis=0, dtype=np.float64)
            squares += np.square(rows, dtype=np.float64).sum(axis=0)
        mean = total / count
        variance = (squares / count - mean**2).clip(min=0)
        # A unit that is nearly silent in training must not be magnified without bound later.
        floor = 0.01 * variance.mean() or 1.0
        shrink = max(len(mean) / LONGEST_ROW**2, 1)
        self.mean.copy_(torch.from_numpy(mean))
        self.deviation.copy_(torch.from_numpy((shrink * variance.clip(min=floor)) ** 0.5))

    def forward(self, features: Masked) -> Masked:
        values = (features.values - self.mean) / self.deviation
        return Masked(values * features.mask[..., None], features.mask)
