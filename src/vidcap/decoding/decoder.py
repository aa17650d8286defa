"""All that a search knows of a model: it steps through a batch of unfinished captions."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Protocol

import torch
from torch import Tensor

NO_TOKEN = -1  # Pads a caption in what a search returns. No decoder is ever given it.


class Tokenizer(Hashable, Protocol):
    """Models whose tokenizers are equal can step together."""

    @property
    def end(self) -> int: ...

    def encode(self, caption: str) -> list[int]:
        """Without the end token."""

    def decode(self, ids: Iterable[int]) -> str:
        """`ids` are without the end token."""

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """How each token is spelt."""

    def unknown_cost(self, caption: str) -> float:
        """In nats, how much less likely the caption is than its ids, if they lose some words."""


class Decoder(ABC):
    """A row for each caption. At first each video has `slots` of them, side by side."""

    tokenizer: Tokenizer
    videos: int
    slots: int
    max_length: int
    start: int  # The token that every caption is given first.
    banned: Tensor  # (vocabulary,): True for what is never written.
    hidden: Tensor  # (captions, width): the states behind the latest logits.
    drops_finished = True  # If not, ended captions keep their rows, and the host never waits.

    @abstractmethod
    def advance(self, token: Tensor) -> Tensor:
        """Read each caption's latest token, (captions,), and give float32 logits for its next."""

    @abstractmethod
    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        """Go on from these rows, as the captions in these cells of a (videos, slots) grid."""

    def bias(self, position: int) -> Tensor:
        """Minus infinity for the banned tokens and, since no caption is empty, a first end."""
        bias = torch.where(self.banned, -torch.inf, 0.0)  # (vocabulary,)
        if not position:
            bias[self.tokenizer.end] = -torch.inf
        return bias


class Mixture(Decoder):
    """Several decoders as one, whose probabilities are the mean of theirs."""

    def __init__(self, members: Sequence[Decoder]) -> None:
        self.members, first = members, members[0]
        self.tokenizer, self.start, self.banned = first.tokenizer, first.start, first.banned
        self.videos, self.slots = first.videos, first.slots
        self.drops_finished = first.drops_finished
        self.max_length = min(member.max_length for member in members)

    def advance(self, token: Tensor) -> Tensor:
        first, *others = (member.advance(token) for member in self.members)
        self.hidden = self.members[0].hidden
        if not others:
            return first
        total = sum((logits.softmax(dim=1) for logits in others), first.softmax(dim=1))
        return total.clamp(min=torch.finfo(total.dtype).tiny).log()

    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        for member in self.members:
            member.keep(rows, slots, cells)
