"""What training and decoding are written against, for an LSTM and a pretrained model alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import nn

from vidcap.config.captioners import CaptionerSettings
from vidcap.config.training import DecodingSettings
from vidcap.decoding.beam import Scored, beam_search
from vidcap.decoding.decoder import Decoder, Tokenizer
from vidcap.decoding.sampling import Rollout, Sample, greedy, sample
from vidcap.errors import VidcapError
from vidcap.loop.masked import Inputs, Masked
from vidcap.models.inputs import InputFiles
from vidcap.models.memory import Memory
from vidcap.text.vocabulary import Vocabulary

Captions = Sequence[Sequence[str | Sample]]  # Each video's; at least one.
Tokens = Sequence[Sequence[Sequence[int]]]  # The same as ids, with the end token if they have one.


@dataclass(frozen=True)
class TrainingData:
    """What a model may take its sizes and statistics from, before it is trained."""

    inputs: InputFiles
    references: Mapping[str, Sequence[str]]
    vocabulary: Vocabulary | None  # Of those captions, for a model that brings none.


class Model(ABC):
    """A subclass writes the abstract methods. Those that callers use speak text."""

    hears = False  # Whether it takes the input "speech": what is said, as code points.

    def __init__(
        self,
        settings: CaptionerSettings,
        network: nn.Module,  # All that is trained and stored, and no frozen weights.
        tokenizer: Tokenizer,
        widths: Mapping[str, int],  # Of each input that it reads.
        entities: Sequence[str],  # What its entity scores stand for, if it reads any.
        state_width: int,  # Of `Decoder.hidden`.
    ) -> None:
        self.settings, self.network, self.tokenizer = settings, network, tokenizer
        self.widths, self.entities, self.state_width = widths, tuple(entities), state_width
        # Training reads the same captions in every epoch.
        self._tokens = lru_cache(2**18)(lambda text: (*tokenizer.encode(text), tokenizer.end))

    @classmethod
    @abstractmethod
    def create(cls, settings: Any, data: TrainingData) -> Self:
        """The model that a training starts with."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: Any, description: Mapping[str, Any]) -> Self:
        """From what `description` gave. The caller then loads the weights into `network`."""

    @abstractmethod
    def transferred(self, settings: Any, data: TrainingData) -> Self:
        """A model for other data, with these weights. RuntimeError if `settings` don't fit them."""

    def description(self) -> dict[str, Any]:
        """As JSON, all but the weights."""
        settings = self.settings.model_dump(mode="json")
        return {"captioner": settings, "widths": dict(self.widths), "entities": self.entities}

    def export(self, folder: Path) -> None:  # noqa: B027
        """Write any further files that belong in a trained model's folder."""

    @abstractmethod
    def encode(self, inputs: Inputs) -> Memory:
        """Once a video, for all of its captions. The inputs are on `device`."""

    @abstractmethod
    def teacher_force(
        self, memory: Memory, tokens: Tokens, smoothing: float, temperature: float
    ) -> Masked:
        """`log_probs`, of ids."""

    @abstractmethod
    def decoder(self, memory: Memory, slots: int = 1) -> Decoder:
        """Ready to write `slots` captions for each video."""

    def attention(self, memory: Memory, captions: Sequence[Scored]) -> torch.Tensor | None:
        """Where it looks as it writes one caption a video: (videos, tokens, rows of features)."""
        return None

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def log_probs(
        self,
        memory: Memory,
        captions: Captions,
        smoothing: float = 0,
        limit: int | None = None,
        temperature: float = 1,
    ) -> Masked:
        """Of each token, the end included, with gradients: (captions, steps), zero past the end.

        `smoothing` mixes in that share of the mean over the vocabulary. `limit` cuts captions.
        """
        tokens = [
            [(self._tokens(each) if isinstance(each, str) else each.tokens)[:limit] for each in own]
            for own in captions
        ]
        return self.teacher_force(memory, tokens, smoothing, temperature)

    @torch.no_grad()
    def sample(
        self, memory: Memory, count: int, generator: torch.Generator | None = None
    ) -> list[list[Sample]]:
        return sample(self.decoder(memory, count), generator).samples(self.tokenizer)

    def roll_out(self, memory: Memory, count: int, temperature: float = 1) -> Rollout:
        """Samples for the policy gradient. One pass over them all gives their gradients."""
        with torch.no_grad():
            rollout = sample(
                self.decoder(memory, count), temperature=temperature, cuts_ramblers=True
            )
        samples = rollout.samples(self.tokenizer)
        values = self.log_probs(memory, samples, temperature=temperature).values
        unused = rollout.tokens.shape[1] - values.shape[1]
        return replace(rollout, log_probs=F.pad(values, (0, unused)))

    @torch.no_grad()
    def greedy(self, memory: Memory) -> list[Sample]:
        return [only for (only,) in greedy(self.decoder(memory)).samples(self.tokenizer)]

    @torch.no_grad()
    def search(self, memory: Memory, decoding: DecodingSettings) -> list[list[Scored]]:
        return beam_search(self.decoder(memory), decoding).ranked(self.tokenizer)

    def check(self, inputs: InputFiles) -> None:
        """Refuse inputs unlike those that the model was made for."""
        for name, width in self.widths.items():
            if inputs.widths.get(name) != width:
                raise VidcapError(
                    f"{inputs.name}: the {name} are {inputs.widths.get(name, 0)} wide, and the "
                    f"model reads {width}. Use the {name} that it was trained on."
                )
        if inputs.entities != self.entities:
            raise VidcapError(
                f"{inputs.name}: these are not the entities that the model was trained on. "
                "Use the scores of the model's own tagger."
            )
