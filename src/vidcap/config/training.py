"""Settings of the two objectives, and of decoding."""

from typing import Literal, Self

from pydantic import Field, model_validator

from vidcap.config.base import Count, Dropout, NonNegative, OneOrMore, Positive, Settings, Share
from vidcap.config.loop import LoopSettings
from vidcap.config.rewards import PenaltySettings, Reward, RewardSettings


class BatchSettings(LoopSettings):
    batch_videos: Count = 16
    captions_per_video: Count = 4  # In a batch, where they share an encoding; also RL's samples.
    epoch_captions: Count | None = None  # The most captions of one video in an epoch.


class XeSettings(BatchSettings):
    label_smoothing: Dropout = 0


class RlSettings(BatchSettings):
    reward: OneOrMore[Reward] = (RewardSettings(name="cider"),)
    entailment: PenaltySettings | None = None
    gamma: Share = 0.9995
    baseline: Literal["learned", "greedy", "leave_one_out"] = "learned"
    learning_rate: Positive = 1e-5
    baseline_learning_rate: Positive = 1e-3
    # The weight of the divergence from the model that RL starts with.
    kl: NonNegative = Field(0, exclude_if=lambda value: not value)
    # Of the samples. Under 1, they are more like what beam search writes.
    temperature: Positive = Field(1, exclude_if=lambda value: value == 1)

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        if not self.reward:
            raise ValueError("reward should name at least one reward")
        if self.baseline == "leave_one_out" and self.captions_per_video < 2:
            raise ValueError("the leave_one_out baseline needs captions_per_video of 2 or more")
        return self


class DecodingSettings(Settings):
    beam: Count = 5
    length_penalty: NonNegative = 1  # Captions are ranked by log-probability / length ** this.
    no_repeat_ngram: int = Field(0, ge=0, exclude_if=lambda size: not size)  # In tokens; 0 is off.
