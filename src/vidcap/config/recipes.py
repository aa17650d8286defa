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
    "joint_attention": {"out_of_fold": True},
}
_SMALL_NETWORK: Raw = {
    "embedding": 128,
    "projection": 128,
    "standardize": True,
    "unigram_start": True,
}
_GRU_ENCODER: Raw = {"xe": {"learning_rate": 3e-3}}  # At 1e-2 it saturates.
_SMALL: dict[str, Raw] = {
    **dict.fromkeys(("gru_attention", "topk_attention", "joint_attention"), _GRU_ENCODER),
    "transformer": {
        "captioner": {"layers": 2, "heads": 4, "feed_forward": 512, "dropout": 0.2},
        "text": {"bpe_merges": 2000, "min_count": 2},
        "xe": {"learning_rate": 2e-3},
    },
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

    @property
    def has_few_captions(self) -> bool:
        return self.captions < 5000


def system_defaults(captioner: str | None, size: Size | None, fine_tunes: bool) -> Raw:
    """The paper's values for a captioner, scaled down if the data is small."""
    paper = _PAPERS.get(captioner or "", {})
    if size is None or not size.is_small:
        return paper
    # About 60,000 captions in all, whatever their number, under a rate that decays to nothing.
    epochs = min(max(round(60_000 / max(size.captions, 1)), 6), 30)
    hidden, rate = (128, 1e-2) if size.videos < 2000 else (256, 5e-3)
    batch = {"batch_videos": 4 if size.is_tiny else 16, "clip_norm": 5}
    small: Raw = {
        "text": {"min_count": 1 if size.has_few_captions else 3},
        "xe": batch
        | {
            "learning_rate": rate / 10 if fine_tunes else rate,
            "schedule": "cosine",
            "warmup_steps": 20,
            "epochs": epochs,
            "patience": epochs,
        },
        "rl": batch | {"learning_rate": 1e-3, "epoch_captions": 4, "epochs": 3},
    }
    if fine_tunes or captioner is None or captioner not in CAPTIONERS.entries:
        return merge(paper, small)  # The sizes are the source model's, or the user's class's.
    keys = CAPTIONERS.settings_class(captioner).model_fields
    network = {key: value for key, value in _SMALL_NETWORK.items() if key in keys}
    if captioner == "transformer":
        del network["embedding"]  # It follows `hidden`.
    return merge(
        paper, small, {"captioner": network | {"hidden": hidden}}, _SMALL.get(captioner, {})
    )


def dataset_defaults(size: Size | None) -> Raw:
    if size is None or not size.is_small:
        return {}
    return {
        "entities": {"min_videos": 2 if size.is_tiny or size.has_few_captions else 10},
        "tagger": {"learning_rate": 1e-3, "patience": 10},
    }
