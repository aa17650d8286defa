"""Settings of the two objectives, and of decoding."""

from typing import Literal

from vidcap.config.base import Count, Dropout, NonNegative, OneOrMore, Positive, Settings, Share
from vidcap.config.loop import LoopSettings
from vidcap.config.rewards import PenaltySettings, Reward, RewardSettings


class BatchSettings(LoopSettings):
    batch_videos: Count = 16
    captions_per_video: Count = 4  # In a batch, where they share one encoding.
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


class DecodingSettings(Settings):
    beam: Count = 5
    length_penalty: NonNegative = 1  # Captions are ranked by log-probability / length ** this.
