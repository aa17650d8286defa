"""Settings of the training loop, whatever it trains."""

from typing import Literal, Self

from pydantic import Field, model_validator

from vidcap.config.base import Count, Dropout, NonNegative, Positive, Settings, Whole


class LoopSettings(Settings):
    learning_rate: Positive = 1e-4
    schedule: Literal["constant", "inverse_sqrt", "cosine"] = "constant"
    warmup_steps: Whole = 0
    weight_decay: NonNegative = 0
    clip_norm: Positive = 10
    weight_averaging: Dropout = 0  # Decay of a moving average of the weights; 0 is off.
    epochs: Whole = 50
    patience: Count = 5
    min_steps: Whole = 0  # Epochs that end before this many steps use up no patience.
    # At their defaults these two are in no digest, so that what was made without them stays valid.
    accumulate: Count = Field(1, exclude_if=lambda batches: batches == 1)  # Batches in a step.
    # The starting weights are validated as epoch 0, and kept if no epoch beats them.
    validate_start: bool = Field(False, exclude_if=lambda validates: not validates)

    @model_validator(mode="after")
    def _check_warmup(self) -> Self:
        if self.schedule == "inverse_sqrt" and not self.warmup_steps:
            raise ValueError("the inverse_sqrt schedule needs warmup_steps of 1 or more")
        if not self.epochs and not self.validate_start:
            raise ValueError("epochs can be 0 only with validate_start, which keeps the start")
        return self
