"""What every system takes and gives. A baseline needs no torch, so neither does this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.features.file import Rows, Times, align


@dataclass(frozen=True)
class ClipFeatures:
    name: str  # For errors.
    sets: Mapping[str, tuple[Rows, Times]]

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


@dataclass(frozen=True)
class Description:
    start: float | None
    end: float | None
    # The best first. A score is log-probability / length ** length_penalty, or for a consensus
    # system the expected reward.
    best: list[tuple[str, float]]
    entities: list[tuple[str, float]]  # Those over the tagger's threshold, the likeliest first.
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
