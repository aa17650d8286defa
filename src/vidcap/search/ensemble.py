"""Trained models in memory, as one system that turns inputs into captions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.loop.masked import Inputs
from vidcap.models.inputs import moved
from vidcap.models.memory import Memory
from vidcap.models.trained import TrainedModel
from vidcap.search.beam import beam_search
from vidcap.search.sampling import sample
from vidcap.text.vocabulary import END, START


@dataclass(frozen=True)
class Ranked:
    caption: str
    score: float  # Log-probability / length ** length_penalty.
    tokens: tuple[int, ...]  # Without the end token.


class Ensemble:
    """One model, or several whose probabilities are averaged at every step.

    Methods take one entry for each member, all for the same videos: its inputs, or what `encode`
    made of them, so that one encoding can serve several calls.
    """

    def __init__(self, models: Sequence[TrainedModel], labels: Sequence[str] = ()) -> None:
        if not models:
            raise VidcapError("An ensemble needs at least one model. Give the system a seed.")
        labels = labels or [f"model {index}" for index in range(len(models))]
        for label, model in zip(labels, models, strict=True):
            if model.vocabulary != models[0].vocabulary:
                raise VidcapError(
                    f"{label} and {labels[0]} have different vocabularies, so their probabilities "
                    "cannot be averaged. Train them with the same text settings and captions, or "
                    "combine them by consensus."
                )
        self.models = tuple(models)
        self.vocabulary = models[0].vocabulary
        self.captioners = [model.captioner.eval() for model in models]
        self.device = self.captioners[0].output_bias.device

    @torch.no_grad()
    def encode(self, inputs: Sequence[Inputs | Memory]) -> list[Memory]:
        return [
            each if isinstance(each, Memory) else captioner.read(moved(each, self.device))
            for captioner, each in zip(self.captioners, inputs, strict=True)
        ]

    def rank(
        self, inputs: Sequence[Inputs | Memory], settings: DecodingSettings
    ) -> list[list[Ranked]]:
        """Each video's captions from beam search, the best first: at most `beam`, at least one."""
        beams = beam_search(self.captioners, self.encode(inputs), settings)
        ranked = [
            [
                Ranked(self.vocabulary.decode(ids), score, tuple(id for id in ids if id > END))
                for ids, score in zip(tokens, scores, strict=True)
                if math.isfinite(score)
            ]
            for tokens, scores in zip(beams.tokens.tolist(), beams.scores.tolist(), strict=True)
        ]
        if not all(ranked):
            raise VidcapError("The model's probabilities are NaN. Check the features for NaNs.")
        return ranked

    @torch.no_grad()
    def sample(
        self,
        inputs: Sequence[Inputs | Memory],
        count: int,
        generator: torch.Generator | None = None,  # On the ensemble's device.
    ) -> list[list[str]]:
        """`count` captions for each video, drawn from the mean probabilities."""
        rollout = sample(self.captioners, self.encode(inputs), count, generator)
        drawn = rollout.tokens.unflatten(0, (-1, count)).tolist()
        return [[self.vocabulary.decode(ids) for ids in video] for video in drawn]

    @torch.no_grad()
    def attention(
        self, inputs: Sequence[Inputs | Memory], captions: Sequence[Ranked]
    ) -> list[Tensor | None]:
        """Where each member looks as it writes one given caption a video.

        Each is (videos, tokens, rows of its features), or None if it does not attend to features.
        """
        previous = [torch.tensor([START, *caption.tokens[:-1]]) for caption in captions]
        steps = pad_sequence(previous).to(self.device)  # (tokens, videos)
        return [
            _attention(model, memory, steps) if "features" in model.widths else None
            for model, memory in zip(self.models, self.encode(inputs), strict=True)
        ]


def _attention(model: TrainedModel, memory: Memory, steps: Tensor) -> Tensor | None:
    state, weights = model.captioner.start(memory), []
    for token in steps:
        _, state, attention = model.captioner.step(memory, state, token)
        if attention is None:
            return None
        weights.append(attention)
    return torch.stack(weights, dim=1).cpu()
