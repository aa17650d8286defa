"""Settings for mining entities and for the tagger that predicts them."""

from typing import Annotated, Literal

from pydantic import Field

from vidcap.config.base import Count, Dropout, Positive, Settings, Share, Whole
from vidcap.config.loop import LoopSettings


class EntitySettings(Settings):
    miner: Literal["stanza", "hanta"] = "hanta"
    stanza_folder: str | None = None
    min_videos: Count = 10


class TaggerSettings(LoopSettings):
    hidden: Count = 128
    dropout: Dropout = 0.5
    rarest_weight: Positive = 10
    threshold: Share = 0.3
    batch_videos: Count = 32
    learning_rate: Positive = 4e-4
    clip_norm: Positive = 5
    min_steps: Whole = 300  # Until about then, F1 at a fixed threshold says little.
    folds: Annotated[Count, Field(ge=2)] = 5  # For out-of-fold training scores.
