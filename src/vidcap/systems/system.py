"""What every system takes and gives. A baseline needs no torch, so neither does this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.features.file import Rows, Times, align
from vidcap.text.tokenize import ptb_tokens

AGREEING_SAMPLES = 8  # Those that a caption is compared with, for its confidence.
# Every video starts from this seed, so its samples depend on nothing but its own inputs. A seed
# hashed from those would change with their last digit.
SEED = 0

Signals = dict[str, NDArray[np.float64]]  # A value a caption; the higher, the likelier it is true.


@dataclass(frozen=True, eq=False)
class ClipFeatures:
    name: str  # For errors.
    sets: Mapping[str, tuple[Rows, Times]]
    defect: str | None = None  # Such as "the picture is noise".
    speech: str = ""

    def joined(self, names: Sequence[str], width: int) -> tuple[Rows, Times]:
        rows, times = align([self.sets[name] for name in names])
        if rows.shape[1] != width:
            raise VidcapError(
                f"{self.name}: its features ({' + '.join(names)}) are {rows.shape[1]} wide, and "
                f"the system reads {width}. Give the features that it was trained on."
            )
        return rows, times


@dataclass(frozen=True)
class Attention:
    tokens: list[str]  # The best caption's; under BPE, pieces of words.
    weights: list[list[float]]  # (tokens, rows of the features)
    times: list[float]  # (rows,), in seconds from the clip's start.


class Sentence(NamedTuple):
    text: str
    confidence: float
    supported: bool  # If not, a caption keeps it only for want of any other.


@dataclass(frozen=True)
class Description:
    start: float | None
    end: float | None
    # The best first. A score is log-probability / length ** length_penalty, or for a consensus
    # system the expected reward.
    best: list[tuple[str, float]]
    entities: list[tuple[str, float]]  # Those over the tagger's threshold, the likeliest first.
    confidence: float | None = None  # The chance that the caption is true, if it is calibrated.
    doubt: str | None = None  # What is wrong with the clip, if that lowered the confidence.
    note: str | None = None  # How the caption of a long clip came about.
    embedding: str | None = field(default=None, repr=False)  # Of the frames, for search.
    camera: str | None = None  # Its movement, if that was asked for.
    sentences: Sequence[Sentence] = ()  # All that the model wrote, if they were checked.
    # Only in a detailed description:
    by_member: dict[str, str] = field(default_factory=dict)  # What each model says by itself.
    attention: Attention | None = None  # If a member attends to the features.

    @property
    def caption(self) -> str:
        return self.best[0][0]


class System(Protocol):
    @property
    def labels(self) -> Sequence[str]:
        """Of its models. A baseline has none."""

    def describe(
        self, batch: Sequence[ClipFeatures], decoding: DecodingSettings, detailed: bool = False
    ) -> list[Description]:
        """For each clip, from one to `decoding.beam` captions, whatever else the batch holds."""

    def signals(self, batch: Sequence[ClipFeatures], captions: Sequence[Sequence[str]]) -> Signals:
        """What it knows of whether each clip's captions, in turn, are true."""


def support(
    name: str, captions: Sequence[Sequence[str]], others: Sequence[Sequence[str]]
) -> Signals:
    """The share of a clip's other texts that have a caption's word: on average, and at least."""
    shares: list[list[float]] = []
    for own, texts in zip(captions, others, strict=True):
        bags = [set(ptb_tokens(text)) for text in texts]
        for words in map(ptb_tokens, own):
            shares.append([sum(word in bag for bag in bags) / len(bags) for word in words] or [0])
    return {
        f"{name}_mean": np.array([np.mean(each) for each in shares]),
        f"{name}_least": np.array([min(each) for each in shares]),
    }
