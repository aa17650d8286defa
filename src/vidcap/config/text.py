"""Settings for turning captions into tokens."""

from typing import Literal

from vidcap.config.base import Count, Settings


class TextSettings(Settings):
    tokenizer: Literal["ptb", "moses"] = "ptb"
    min_count: Count = 3
    bpe_merges: Count | None = None
