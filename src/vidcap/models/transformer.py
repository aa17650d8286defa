"""The transformer (Vaswani et al. 2017) over features: Caglayan et al. (2019), section 3.1.2."""

import math
from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidcap.config.captioners import TransformerSettings
from vidcap.loop.masked import Inputs
from vidcap.models.base import Captioner, State, Step
from vidcap.models.memory import Memory
from vidcap.models.packed import Packed
from vidcap.models.step_linear import StepLinear


def sinusoids(positions: Tensor, width: int) -> Tensor:
    rates = 10_000 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    angles = positions[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width]


class DecoderLayer(nn.Module):
    """Its weights see real tokens only, (tokens, hidden); they go on a grid just to attend."""

    def __init__(self, settings: TransformerSettings, index: int) -> None:
        super().__init__()
        hidden, inner = settings.hidden, settings.feed_forward
        self.heads, self.name = settings.heads, f"layer{index}"
        self.word_projection = StepLinear(hidden, 3 * hidden)  # Queries, keys and values.
        self.word_output = StepLinear(hidden, hidden)
        self.frame_query = StepLinear(hidden, hidden)
        self.frame_projection = nn.Linear(hidden, 2 * hidden)  # Keys and values.
        self.frame_output = StepLinear(hidden, hidden)
        self.feed_forward = nn.Sequential(
            StepLinear(hidden, inner), nn.ReLU(), StepLinear(inner, hidden)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(hidden) for _ in range(3))
        self.dropout = nn.Dropout(settings.dropout)

    def prepare(self, encodings: Tensor) -> dict[str, Tensor]:
        keys, values = map(self._split, self.frame_projection(encodings).chunk(2, dim=2))
        return {f"{self.name}.keys": keys.contiguous(), f"{self.name}.values": values.contiguous()}

    def forward(self, x: Tensor, memory: Memory, captions: Packed) -> Tensor:
        grid = captions.to_grid(self.word_projection(x), memory.videos).flatten(0, 1)
        queries, keys, values = map(self._split, grid.chunk(3, dim=2))
        words = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        x = self._add(0, x, self.word_output(captions.from_grid(self._join(words))))

        grid = captions.to_grid(self.frame_query(x), memory.videos).flatten(1, 2)
        frames, _ = self._attend(grid, memory)
        return self._finish(x, captions.from_grid(frames))

    def step(self, x: Tensor, memory: Memory, cache: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`cache` is the earlier words' keys, then their values: (captions, 2 heads, words, -1)."""
        projected = self.word_projection(x).view(len(x), 3 * self.heads, 1, -1)
        query, latest = projected.split([self.heads, 2 * self.heads], dim=1)
        cache = torch.cat([cache.to(latest.dtype), latest], dim=2)
        keys, values = cache.chunk(2, dim=1)
        words = F.scaled_dot_product_attention(query, keys, values)
        x = self._add(0, x, self.word_output(words.flatten(1)))

        frames, weights = self._attend(memory.to_grid(self.frame_query(x)), memory)
        return self._finish(x, memory.from_grid(frames)), cache, weights

    def _attend(self, grid: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """All of a video's queries, (videos, queries, hidden), read its one set of keys."""
        queries = self._split(grid)
        energies = queries @ memory[f"{self.name}.keys"].mT / math.sqrt(queries.shape[3])
        weights = (energies + memory["padding"]).softmax(dim=3)  # (videos, heads, queries, rows)
        return self._join(weights @ memory[f"{self.name}.values"]), weights

    def _finish(self, x: Tensor, frames: Tensor) -> Tensor:
        x = self._add(1, x, self.frame_output(frames))
        return self._add(2, x, self.feed_forward(x))

    def _add(self, sublayer: int, x: Tensor, update: Tensor) -> Tensor:
        normed: Tensor = self.norms[sublayer](x + self.dropout(update))
        return normed

    def _split(self, x: Tensor) -> Tensor:
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)  # (batch, heads, length, -1)

    def _join(self, x: Tensor) -> Tensor:
        return x.transpose(1, 2).flatten(2)  # (batch, length, hidden)


class Transformer(Captioner):
    def __init__(
        self, settings: TransformerSettings, widths: Mapping[str, int], vocabulary_size: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size)
        hidden, self.heads = settings.hidden, settings.heads
        self.projection = nn.Linear(widths["features"], hidden)
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(
                hidden, settings.heads, settings.feed_forward, settings.dropout, batch_first=True
            )
            for _ in range(settings.layers)
        )
        self.from_embedding = (
            nn.Identity()
            if settings.embedding == hidden
            else StepLinear(settings.embedding, hidden, bias=False)
        )
        self.layers = [DecoderLayer(settings, index) for index in range(settings.layers)]
        self.decoder = nn.ModuleList(self.layers)

    def encode(self, inputs: Inputs) -> Memory:
        rows, mask = inputs["features"].values, inputs["features"].mask
        x = self._placed(self.projection(rows), torch.arange(rows.shape[1], device=rows.device))
        for encoder_layer in self.encoder:
            x = encoder_layer(x, src_key_padding_mask=~mask)
        tensors = {"padding": torch.where(mask, 0.0, -torch.inf)[:, None, None]}
        for layer in self.layers:
            tensors |= layer.prepare(x)
        return Memory(tensors)

    def start(self, memory: Memory) -> State:
        shape = (len(memory.owners), 2 * self.heads, 0, self.output_width // self.heads)
        return {layer.name: torch.empty(shape, device=memory.device) for layer in self.layers}

    def step(self, memory: Memory, state: State, token: Tensor) -> Step:
        position = state[self.layers[0].name].shape[2]
        x, caches = self._words(token, token.new_full((1,), position)), {}
        for layer in self.layers:
            x, caches[layer.name], weights = layer.step(x, memory, state[layer.name])
        return Step(x, caches, memory.from_grid(weights.mean(dim=1)))  # The last layer's heads.

    def forward(self, memory: Memory, captions: Packed) -> Tensor:
        x = self._words(captions.previous, captions.places % captions.steps)
        for layer in self.layers:
            x = layer(x, memory, captions)
        return x

    def _words(self, tokens: Tensor, positions: Tensor) -> Tensor:
        embedded = self.embedding(tokens) * math.sqrt(self.embedding.embedding_dim)
        return self._placed(self.from_embedding(embedded), positions)

    def _placed(self, x: Tensor, positions: Tensor) -> Tensor:
        placed: Tensor = self.dropout(x + sinusoids(positions, self.output_width))
        return placed
