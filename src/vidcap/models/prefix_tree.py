"""A language model of the transformers library, run on a tree of tokens for each video.

The trunk is the prompt, frames included, and each caption is a branch. Captions that begin alike
share those tokens too. A token attends to its ancestors, so it is computed once, and just as it
would be in a row of its own. Only attention sees a padded grid: all else runs on real tokens.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AttentionInterface

ATTENTION = "prefix_tree"
MOST_PLAIN_PAIRS = 512**2  # Plain attention holds a weight for each query and key; fused does not.
Cache = list[tuple[Tensor, Tensor]]  # Each layer's keys and values: (videos, heads, tokens, width).


@dataclass(frozen=True)
class Branches:
    """The nodes that some captions add to their videos' trees, each video's together."""

    tokens: Tensor  # (nodes,)
    depths: Tensor  # (nodes,)
    real: Tensor  # (videos, most nodes)
    ancestors: Tensor  # (videos, most nodes, most nodes), each node among its own
    paths: list[list[int]]  # For each caption, the node that predicts each of its tokens.

    @classmethod
    def of(cls, captions: Sequence[Sequence[Sequence[int]]], root: int) -> Self:
        nodes: dict[tuple[int, ...], int] = {}  # By the video and the tokens that lead there.
        paths, firsts = [], []
        for video, own in enumerate(captions):
            firsts.append(len(nodes))
            for caption in own:
                steps = [(video, root, *caption[:depth]) for depth in range(len(caption))]
                paths.append([nodes.setdefault(step, len(nodes)) for step in steps])
        real = filled(torch.tensor([*firsts, len(nodes)]).diff())
        ancestors = torch.zeros(*real.shape, real.shape[1], dtype=torch.bool)
        owners = [video for video, own in enumerate(captions) for _ in own]
        for video, path in zip(owners, paths, strict=True):
            places = torch.tensor(path) - firsts[video]
            ancestors[video, places[:, None], places] = places[:, None] >= places
        tokens, depths = torch.tensor([(step[-1], len(step) - 2) for step in nodes]).T
        return cls(tokens, depths, real, ancestors, paths)


class Growth:
    """One pass that adds tokens to the trees, and leaves the branches' keys and values in `cache`.

    `real`, (videos, new), says whose the tokens are, and `sees`, (videos, new, trunk + past + new),
    what each attends to. The trunk stays apart, or every step would copy it. Its own pass has only
    `real`.
    """

    def __init__(
        self,
        real: Tensor,
        sees: Tensor | None = None,
        trunk: Cache | None = None,
        past: Cache | None = None,
    ) -> None:
        self._shape, self._trunk, self._past = real.shape, trunk, past
        self._cells = None if real.all() else real.flatten().nonzero()[:, 0]
        self._sees = None if sees is None else (sees | ~real[:, :, None])[:, None]  # No empty row.
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    @property
    def cache(self) -> Cache:
        return list(self._layers.values())

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """From three of (1, heads, tokens, width) to (1, tokens, heads, width)."""
        query, key, value = map(self._to_grid, (query, key, value))
        if self._past:
            pairs = zip(self._past[layer], (key, value), strict=True)
            key, value = (torch.cat(pair, dim=2) for pair in pairs)
        self._layers.setdefault(layer, (key, value))  # Gradient checkpointing comes here twice.
        keys, values = zip(*[self._trunk[layer]] if self._trunk else [], (key, value), strict=True)
        weights = query.shape[2] * sum(each.shape[2] for each in keys)
        if query.is_cpu and value.dtype == torch.bfloat16 and weights <= MOST_PLAIN_PAIRS:
            mixed = _plain_attention(query * scale, keys, values, self._bias)
        else:
            key, value = torch.cat(keys, dim=2), torch.cat(values, dim=2)
            mixed = F.scaled_dot_product_attention(
                query, key, value, self._sees, 0, not self._trunk, scale=scale, enable_gqa=True
            )
        rows = mixed.transpose(1, 2).flatten(0, 1)
        return (rows if self._cells is None else rows.index_select(0, self._cells))[None]

    @cached_property
    def _bias(self) -> Tensor:
        causal = torch.ones(self._shape[1], self._shape[1], dtype=torch.bool).tril()
        return torch.where(causal if self._sees is None else self._sees, 0.0, -torch.inf).bfloat16()

    def _to_grid(self, states: Tensor) -> Tensor:
        rows = states[0].transpose(0, 1)  # (tokens, heads, width)
        if self._cells is not None:
            empty = rows.new_zeros(self._shape.numel(), *rows.shape[1:])
            rows = empty.index_copy_(0, self._cells, rows)
        return torch.unflatten(rows, 0, self._shape).transpose(1, 2)  # (videos, heads, new, width)


def filled(counts: Tensor) -> Tensor:
    """The mask of a grid whose rows hold so many items."""
    return torch.arange(int(counts.max()), device=counts.device) < counts[:, None]


def _plain_attention(
    query: Tensor, keys: Sequence[Tensor], values: Sequence[Tensor], bias: Tensor
) -> Tensor:
    """Two matrix products a part. On a CPU in bfloat16, PyTorch's fused kernel is far slower."""
    grouped = query.reshape(*keys[0].shape[:2], -1, query.shape[3])
    scores = torch.cat([grouped @ key.mT for key in keys], dim=3)
    weights = (scores.view(*query.shape[:3], -1) + bias).softmax(dim=3).view_as(scores)
    parts = weights.split([key.shape[2] for key in keys], dim=3)
    return reduce(torch.add, map(torch.matmul, parts, values)).view(query.shape)


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, growth: Growth, **options: Any
) -> tuple[Tensor, None]:
    return growth.attend(module.layer_idx, query, key, value, options["scaling"]), None


AttentionInterface.register(ATTENTION, _attention)
