"""A bidirectional recurrent encoder that padding cannot reach."""

import torch
from torch import Tensor, nn


class Bidirectional(nn.Module):
    """Each direction is a network of its own, which meets a video's padding only after its rows.

    Packed sequences would do the same, but they need the lengths on the host, and on a CPU they
    lose the fused LSTM kernel.
    """

    def __init__(
        self, kind: type[nn.LSTM] | type[nn.GRU], width: int, hidden: int, layers: int = 1
    ) -> None:
        super().__init__()
        widths = [width] + [2 * hidden] * (layers - 1)
        self.forwards = nn.ModuleList(kind(size, hidden, batch_first=True) for size in widths)
        self.backwards = nn.ModuleList(kind(size, hidden, batch_first=True) for size in widths)

    def forward(self, rows: Tensor, mask: Tensor) -> Tensor:
        videos, length = mask.shape
        time = torch.arange(length, device=mask.device)
        mirrored = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - time, time)
        order = (mirrored + length * torch.arange(videos, device=mask.device)[:, None]).flatten()

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, order).view(values.shape)

        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            rows = torch.cat([forwards(rows)[0], reverse(backwards(reverse(rows))[0])], dim=2)
        return rows  # (videos, rows, 2 hidden)
