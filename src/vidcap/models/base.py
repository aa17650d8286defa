"""The short way to write a network from scratch. `CaptionerModel` makes a `Model` of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vidcap.config.captioners import CaptionerSettings
from vidcap.loop.masked import Inputs
from vidcap.models.memory import Memory
from vidcap.models.packed import Packed
from vidcap.models.standardize import Standardize
from vidcap.models.step_linear import one_gradient_product, step_linear

State = dict[str, Tensor]  # The first axis of each is the caption, so an index reorders it.


class Step(NamedTuple):
    hidden: Tensor  # (captions, output_width): what the output layer reads.
    state: State
    attention: Tensor | None = None  # (captions, rows of the input)


class Captioner(nn.Module, ABC):
    """A subclass writes `encode`, `start` and `step`; the word layers at both ends are here.

    It is made as `Class(settings, widths, vocabulary_size)`. `settings.reads` names its inputs:
    "features" (videos, rows, width), and "entities" (videos, 1, width), the tagger's scores.
    """

    def __init__(
        self,
        settings: CaptionerSettings,
        widths: Mapping[str, int],
        vocabulary_size: int,
        output_width: int | None = None,  # Of `Step.hidden`, if it is not `settings.hidden`.
    ) -> None:
        super().__init__()
        self.max_length = settings.max_length
        self.output_width = width = output_width or settings.hidden
        self.dropout = nn.Dropout(settings.dropout)
        self.embedding = nn.Embedding(vocabulary_size, settings.embedding)
        nn.init.normal_(self.embedding.weight, std=settings.embedding**-0.5)
        standardizes = settings.standardize and "features" in widths
        self.standardize = Standardize(widths["features"]) if standardizes else None

        self.to_embedding: nn.Module = nn.Identity()
        self.output_weight: nn.Parameter | None = None
        self.output_bias = nn.Parameter(torch.zeros(vocabulary_size))
        if settings.tied_embeddings:
            if width != settings.embedding:
                self.to_embedding = nn.Linear(width, settings.embedding, bias=False)
        else:
            weight = torch.empty(vocabulary_size, width).uniform_(-(width**-0.5), width**-0.5)
            self.output_weight = nn.Parameter(weight)

    @abstractmethod
    def encode(self, inputs: Inputs) -> Memory:
        """All that depends on the video alone."""

    @abstractmethod
    def start(self, memory: Memory) -> State:
        """Each caption's first state."""

    @abstractmethod
    def step(self, memory: Memory, state: State, token: Tensor) -> Step:
        """Read each caption's previous token, (captions,)."""

    def forward(self, memory: Memory, captions: Packed) -> Tensor:
        """Teacher forcing: the hidden states that predict `captions.targets`."""
        return self.unroll(self.step, memory, captions, captions.previous)  # (tokens, width)

    def read(self, inputs: Inputs) -> Memory:
        """Encode inputs as they are stored. This is what callers use."""
        if self.standardize is not None:
            inputs = {**inputs, "features": self.standardize(inputs["features"])}
        return self.encode(inputs)

    def logits(self, hidden: Tensor) -> Tensor:
        weight = self.embedding.weight if self.output_weight is None else self.output_weight
        hidden = self.to_embedding(self.dropout(hidden))
        return step_linear(hidden, weight, self.output_bias)  # (..., vocabulary)

    def unroll(
        self,
        step: Callable[[Memory, State, Tensor], Step],
        memory: Memory,
        captions: Packed,
        words: Tensor,  # (tokens, ...): what `step` reads for each token.
    ) -> Tensor:
        memory = memory.shared(captions.slots, captions.cells)
        state = self.start(memory)
        outputs = []
        with one_gradient_product():
            for word in words.split(captions.running):
                if len(word) < len(memory.owners):  # The shortest captions are the last rows.
                    memory = memory.shared(captions.slots, captions.cells[: len(word)])
                    state = {name: value[: len(word)] for name, value in state.items()}
                hidden, state, _ = step(memory, state, word)
                outputs.append(hidden)
        return torch.cat(outputs)
