"""Laying one level of settings over another."""

from collections.abc import Mapping
from typing import Any

Raw = dict[str, Any]

# A registry's entry may be given by its name alone.
_CHOICES = ("captioner", "backbone", "format")
SECTIONS = ("features", "systems", "datasets")
# With its entries commented out, a mapping is null. These can't be, so that erases nothing.
_ALWAYS_THERE = (
    *SECTIONS,
    *("overrides", "library", "entities", "tagger", "grounding", "human_evaluation"),
    *("claims", "embeddings", "distillation", "text", "decoding"),
)


def merge(*layers: Mapping[str, Any]) -> Raw:
    """Later layers win. Mappings merge, lists are replaced, and a new `name` starts afresh."""
    merged: Raw = {}
    for layer in layers:
        for key, value in layer.items():
            if key in _CHOICES and isinstance(value, str):
                value = {"name": value}
            below = merged.get(key)
            if value is None and key in _ALWAYS_THERE and isinstance(below, dict | None):
                continue
            if not isinstance(value, Mapping):
                merged[key] = value
            elif isinstance(below, dict) and not _renames(below, value):
                merged[key] = merge(below, value)
            else:
                merged[key] = merge(value)
    return merged


def nested(path: str, value: object) -> Raw:
    """`nested("rl.gamma", 1)` is `{"rl": {"gamma": 1}}`."""
    key, _, rest = path.partition(".")
    return {key: nested(rest, value) if rest else value}


def _renames(below: Mapping[str, Any], above: Mapping[str, Any]) -> bool:
    return "name" in below and "name" in above and below["name"] != above["name"]
