"""Batches of sequences that differ in length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


@dataclass(frozen=True)
class Masked:
    values: Tensor  # (B, T, D), padded at the end
    mask: Tensor  # (B, T), True where the row is real

    def to(self, device: torch.device) -> "Masked":
        return Masked(move(self.values, device), move(self.mask, device))

    def select(self, index: Tensor | slice) -> "Masked":
        """Pick, repeat or reorder the sequences."""
        return Masked(self.values[index], self.mask[index])

    def mean(self) -> Tensor:
        """The mean of each sequence's real rows."""
        real = self.mask.unsqueeze(2)  # (B, T, 1)
        return self.values.masked_fill(~real, 0).sum(1) / real.sum(1)  # (B, D)


Inputs = dict[str, Masked]


def pad(arrays: Sequence[NDArray[Any]]) -> Masked:
    """Stack arrays whose first dimensions differ, with zeros after the shorter ones."""
    lengths = np.array([len(array) for array in arrays])
    mask = np.arange(lengths.max()) < lengths[:, None]
    values = np.zeros(mask.shape + arrays[0].shape[1:], arrays[0].dtype)
    for row, array in zip(values, arrays, strict=True):
        row[: len(array)] = array
    return Masked(torch.from_numpy(values), torch.from_numpy(mask))


def move(tensor: Tensor, device: torch.device) -> Tensor:
    """As `tensor.to(device)`, but through pinned memory, so that the host need not wait."""
    if tensor.is_cpu and torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
