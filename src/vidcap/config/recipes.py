"""Defaults that depend on the captioner, or on how much data there is.

They lie under all that a config says, so a value that is written anywhere always wins.
"""

from dataclasses import dataclass

from vidcap.config.captioners import CAPTIONERS
from vidcap.config.merge import Raw, merge

# The settings classes default to the entailment paper. The entity paper trains differently.
_ENTITY_PAPER: Raw = {
    "text": {"tokenizer": "moses", "min_count": 5},
    "xe": {"learning_rate": 4e-4, "clip_norm": 5, "batch_videos": 8},
    "rl": {"clip_norm": 5, "batch_videos": 8},
    "decoding": {"beam": 6},
}
_TRANSFORMER: Raw = {
    "text": {"bpe_merges": 16_000, "min_count": 1},
    "xe": {"learning_rate": 2e-4, "schedule": "inverse_sqrt", "warmup_steps": 4000},
}
_PAPERS: dict[str, Raw] = {
    "gru_attention": _ENTITY_PAPER,
    "pooled_gru": _ENTITY_PAPER,
    "entity_gru": _ENTITY_PAPER,
    "topk_attention": _ENTITY_PAPER,
    "transformer": merge(_ENTITY_PAPER, _TRANSFORMER),
}


@dataclass(frozen=True)
class Size:
    """The size of a training split."""

    videos: int
    captions: int

    @property
    def is_small(self) -> bool:
        return self.videos < 5000

    @property
    def is_tiny(self) -> bool:
        return self.videos < 100


def system_defaults(captioner: str | None, size: Size | None) -> Raw:
    """The paper's values for a captioner, scaled down if the data is small."""
    paper = _PAPERS.get(captioner or "", {})
    if size is None or not size.is_small:
        return paper
    few_captions = size.captions < 5000
    epochs = 60 if few_captions else 12
    small: Raw = {
        "text": {"min_count": 1 if few_captions else 3},
        "xe": {
            "learning_rate": 2e-3,
            "clip_norm": 5,
            "batch_videos": 4 if size.is_tiny else 16,
            "epochs": epochs,
            "patience": epochs // 3,
        },
        "rl": {
            "learning_rate": 1e-4,
            "batch_videos": 4 if size.is_tiny else 16,
            "epoch_captions": 4,
            "epochs": 8,
            "patience": 8,
        },
    }
    if captioner in CAPTIONERS.entries:
        keys = CAPTIONERS.settings_class(captioner).model_fields
        network = {"hidden": 256, "embedding": 128, "projection": 128, "standardize": True}
        small["captioner"] = {key: value for key, value in network.items() if key in keys}
    return merge(paper, small)


def dataset_defaults(size: Size | None) -> Raw:
    if size is None or not size.is_small:
        return {}
    return {
        "entities": {"min_videos": 2 if size.is_tiny or size.captions < 5000 else 10},
    }
