"""Captions for teacher forcing, packed so that no padding is ever computed on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidcap.loop.masked import move
from vidcap.text.vocabulary import PAD, START

Tokens = Sequence[int] | NDArray[np.int32]


@dataclass(frozen=True)
class Packed:
    """Every caption's first token, then every second token, and so on; longest caption first."""

    previous: Tensor  # (tokens,): what the decoder is fed.
    targets: Tensor  # (tokens,): what it should predict.
    places: Tensor  # (tokens,): where each lies in a flat (videos, slots, steps) grid.
    cells: Tensor  # (captions,): see Memory.
    slots: int
    running: tuple[int, ...]  # Captions left at each step; known here, so a GPU is never asked.

    def __len__(self) -> int:
        return self.running[0]

    @property
    def steps(self) -> int:
        return len(self.running)

    def to(self, device: torch.device) -> "Packed":
        return replace(
            self,
            previous=move(self.previous, device),
            targets=move(self.targets, device),
            places=move(self.places, device),
            cells=move(self.cells, device),
        )

    def to_grid(self, values: Tensor, videos: int) -> Tensor:
        """From (tokens, ...) to (videos, slots, steps, ...), with zeros for padding."""
        grid = values.new_zeros(videos * self.slots * self.steps, *values.shape[1:])
        grid.index_copy_(0, self.places, values)
        return torch.unflatten(grid, 0, (videos, self.slots, self.steps))

    def from_grid(self, grid: Tensor) -> Tensor:
        """From (videos, slots, steps, width), however those axes are merged, to (tokens, width)."""
        return grid.flatten(0, -2).index_select(0, self.places)


def pack(captions: Sequence[Sequence[Tokens]]) -> Packed:
    """Pack each video's captions, which hold their end token if they have one."""
    slots = max(map(len, captions))
    steps = max(len(caption) for group in captions for caption in group)
    grid = np.full((len(captions) * slots, 1 + steps), PAD)
    grid[:, 0] = START
    lengths = np.zeros(len(grid), dtype=np.int64)
    for video, group in enumerate(captions):
        for cell, caption in enumerate(group, video * slots):
            grid[cell, 1 : 1 + len(caption)] = caption
            lengths[cell] = len(caption)

    cells = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    real = np.arange(steps)[:, None] < lengths[cells]  # (steps, captions)
    step, row = real.nonzero()
    return Packed(
        previous=torch.from_numpy(grid[cells[row], step]),
        targets=torch.from_numpy(grid[cells[row], step + 1]),
        places=torch.from_numpy(cells[row] * steps + step),
        cells=torch.from_numpy(cells),
        slots=slots,
        running=tuple(real.sum(axis=1).tolist()),
    )
