"""Settings for mining entities and for the tagger that predicts them."""

from typing import Literal

from vidcap.config.base import Count, Dropout, Positive, Settings, Share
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
