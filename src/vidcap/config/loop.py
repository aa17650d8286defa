"""Settings of the training loop, whatever it trains."""

from typing import Literal

from vidcap.config.base import Count, Dropout, NonNegative, Positive, Settings, Whole


class LoopSettings(Settings):
    learning_rate: Positive = 1e-4
    schedule: Literal["constant", "inverse_sqrt", "cosine"] = "constant"
    warmup_steps: Whole = 0
    weight_decay: NonNegative = 0
    clip_norm: Positive = 10
    weight_averaging: Dropout = 0  # Decay of a moving average of the weights; 0 is off.
    epochs: Count = 50
    patience: Count = 5
