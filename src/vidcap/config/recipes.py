"""Defaults that depend on the captioner, or on how much data there is.

They lie under all that a config says, so a value that is written anywhere always wins.
"""

from dataclasses import dataclass

from vidcap.config.captioners import CAPTIONERS, PRETRAINED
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
    "hidden": 128,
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
# The power of the width that a value follows, and what it is a multiple of.
_GROWTH = {
    ("captioner", "hidden"): (1, 16),
    ("captioner", "feed_forward"): (1, 64),
    ("captioner", "embedding"): (2 / 3, 8),
    ("captioner", "projection"): (2 / 3, 8),
    ("captioner", "layers"): (0.5, 1),
    ("text", "bpe_merges"): (1, 500),
    ("xe", "warmup_steps"): (1.5, 5),
    ("xe", "learning_rate"): (-1.5, 0),
    ("rl", "learning_rate"): (-2, 0),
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
    """The paper's values for a captioner, scaled down to the amount of data."""
    if captioner in PRETRAINED:
        return _adapter_defaults(size) | {"out_of_fold": captioner == "entity_vlm"}
    paper = _PAPERS.get(captioner or "", {})
    if size is None:
        return paper
    # About 60,000 captions in all, whatever their number, under a rate that decays to nothing.
    epochs = min(max(round(60_000 / max(size.captions, 1)), 6), 30)
    batch = {"batch_videos": 4 if size.is_tiny else 16, "clip_norm": 5}
    small: Raw = {
        "text": {"min_count": 1 if size.has_few_captions else 3},
        "xe": batch
        | {
            "learning_rate": 1e-3 if fine_tunes else 1e-2,
            "schedule": "cosine",
            "warmup_steps": 20,
            "epochs": epochs,
            "patience": epochs,
        },
        "rl": batch | {"learning_rate": 1e-3, "epoch_captions": 4, "epochs": 3},
    }
    if fine_tunes or captioner is None or captioner not in CAPTIONERS.entries:
        # The sizes are the source model's, or the user's class's.
        return _grown(merge(paper, small), size.videos)
    keys = CAPTIONERS.settings_class(captioner).model_fields
    network = {key: value for key, value in _SMALL_NETWORK.items() if key in keys}
    if captioner == "transformer":
        del network["embedding"]  # It follows `hidden`.
    recipe = merge(paper, small, {"captioner": network}, _SMALL.get(captioner, {}))
    limits = {key: field.default for key, field in keys.items()}
    return _grown(recipe, size.videos, limits)


def _grown(recipe: Raw, videos: int, paper_sizes: Raw | None = None) -> Raw:
    """The recipe for 1,000 videos, on its way to a paper's network, which it reaches at 23,000."""
    limits = paper_sizes or {"hidden": 1024}
    scale = min(max(videos / 1000, 1) ** (2 / 3), limits["hidden"] / 128)  # Of the width.
    grown = merge(recipe)
    for (section, key), (power, step) in _GROWTH.items():
        if value := recipe.get(section, {}).get(key):
            value *= scale**power
            value = round(value / step) * step if step else float(f"{value:.2g}")
            grown[section][key] = min(value, limits.get(key, value))
    xe = grown["xe"]
    xe["epochs"] = xe["patience"] = max(xe["epochs"], round(6 * scale**0.5))
    return grown


def _adapter_defaults(size: Size | None) -> Raw:
    """A pretrained model needs few steps, and a video's frames cost as much as ten captions."""
    if size is None or not size.is_small:
        epochs, videos, rate = 2, 8, 3e-4
    else:
        epochs = min(max(round(2000 / max(size.captions, 1)), 1), 3)
        videos, rate = 2 if size.is_tiny else 4, 1e-3
    loop = {"batch_videos": videos, "schedule": "cosine", "warmup_steps": 5, "clip_norm": 1}
    return {
        "xe": loop | {"learning_rate": rate, "epochs": epochs, "captions_per_video": 10},
        "rl": loop
        | {
            "learning_rate": rate / 4,
            "epochs": 1,
            "captions_per_video": 8,
            "epoch_captions": 8,
            "baseline": "leave_one_out",
            "gamma": 1,
        },
        "decoding": {"beam": 3, "no_repeat_ngram": 12},
    }


def dataset_defaults(size: Size | None) -> Raw:
    if size is None or not size.is_small:
        return {}
    return {
        "entities": {"min_videos": 2 if size.is_tiny or size.has_few_captions else 10},
        "tagger": {"learning_rate": 1e-3, "patience": 10},
    }
