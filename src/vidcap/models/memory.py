"""What an encoder leaves for the decoder: kept once a video, however many captions read it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True)
class Memory:
    """Named tensors whose first axis is the video, and which captions are reading them.

    Each video has `slots` places for captions, which make a (videos, slots) grid. The decoder's
    rows are the grid's `cells` that are in use, so a finished caption has no row and costs nothing.
    """

    tensors: dict[str, Tensor]
    slots: int = 1
    cells: Tensor | None = None  # (captions,), as video * slots + slot. None is all, in order.

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]  # (videos, ...)

    @property
    def videos(self) -> int:
        return len(next(iter(self.tensors.values())))

    @property
    def device(self) -> torch.device:
        return next(iter(self.tensors.values())).device

    @cached_property
    def owners(self) -> Tensor:
        """Each caption's video."""
        if self.cells is None:
            return torch.arange(self.videos * self.slots, device=self.device) // self.slots
        return self.cells // self.slots

    def each(self, name: str) -> Tensor:
        """A copy of one tensor for each caption. For large ones, use `to_grid` and broadcast."""
        return self.tensors[name].index_select(0, self.owners)  # (captions, ...)

    def to_grid(self, rows: Tensor) -> Tensor:
        """From (captions, width) to (videos, slots, width), with zeros in unused cells."""
        if self.cells is not None:
            empty = rows.new_zeros(self.videos * self.slots, rows.shape[1])
            rows = empty.index_copy_(0, self.cells, rows)
        return torch.unflatten(rows, 0, (-1, self.slots))

    def from_grid(self, grid: Tensor) -> Tensor:
        rows = grid.flatten(0, 1)
        return rows if self.cells is None else rows.index_select(0, self.cells)

    def shared(self, slots: int, cells: Tensor | None = None) -> "Memory":
        """The same tensors, read by other captions."""
        return Memory(self.tensors, slots, cells)
