"""Settings of consensus decoding, which also gives the `constant` and `nearest` baselines."""

from typing import Self

from pydantic import Field, model_validator

from vidcap.config.base import Count, NonNegative, OneOrMore, Positive, Settings, Share, Whole
from vidcap.config.rewards import PenaltySettings


class ConsensusSettings(Settings):
    # The sets that videos are compared by, if not the system's own.
    features: OneOrMore[str] = Field((), exclude_if=lambda value: not value)
    # The nearest training videos that are weighed. 0 ignores the video: all count alike.
    neighbours: Whole = 1000
    ridge: Positive = 0.5
    discount: NonNegative = 0  # An n-gram that n videos have counts n / (n + this).
    splices: Whole = 0  # Rounds in which the best candidates are cut and joined into new ones.
    candidate_videos: Whole = 100  # The heaviest neighbours, whose captions are candidates.
    keep_style: bool = False  # The chosen caption keeps its case and punctuation.
    # The worth of a caption's cosine with the frames, in raw CIDEr-D. `features` need a text tower.
    grounding: NonNegative = Field(0, exclude_if=lambda value: not value)
    # The worth of a nat of what a caption's words tell, among the few best, in raw CIDEr-D.
    detail: NonNegative = Field(0, exclude_if=lambda value: not value)
    entailment: PenaltySettings | None = None  # Choose by CIDEnt, not by CIDEr-D.

    # These matter only if the system has networks.
    samples: Count = 100  # From each ensemble.
    # Several videos' samples are drawn at once, with other random numbers.
    batched: bool = Field(False, exclude_if=lambda value: not value)
    # A sample agrees with itself, which among a few dozen outweighs being right.
    candidate_samples: bool = Field(True, exclude_if=lambda value: value)
    sample_share: Share = 0.5  # Of the expectation; the rest is the neighbours'.
    fluency: NonNegative = 0  # The worth of a caption's log-probability per token, in raw CIDEr-D.

    @model_validator(mode="after")
    def _penalty_is_a_number(self) -> Self:
        if self.entailment and self.entailment.penalty == "auto":
            raise ValueError("entailment.penalty can be `auto` only in `rl`. Give a number")
        return self
