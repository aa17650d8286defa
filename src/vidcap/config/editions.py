"""Editions: better defaults, which reach only the datasets that ask for them."""

from collections.abc import Mapping
from typing import Any

from vidcap.config.merge import SECTIONS, Raw, merge

# The names that the first release had. Any other may already be a user's own.
_FIRST_NAMES = {
    "features": {"inception_v4", "dinov2", "clip", "siglip", "resnet18", "i3d", "vatex_i3d"},
    "systems": {
        "xe", "cider_rl", "cident_rl", "bleu_rl", "rouge_rl", "gru_attention", "transformer",
        "pooled_gru", "entity_gru", "top5", "top10", "top50", "top100", "joint_attention",
        "constant", "nearest", "best",
    },
    "datasets": {"demo", "msrvtt", "msvd", "vatex", "msrvtt800"},
    "choices": {
        "timm", "transformers", "i3d", "lstm_attention", "gru_attention", "transformer",
        "pooled_gru", "entity_gru", "topk_attention", "joint_attention",
    },
}  # fmt: skip
_ORIGINS = ("path", "extends", "members", "from", "init_from", "annotations", "synthetic")
_REFERENCES = {
    "features": ("features", "preferred_features"),
    "systems": ("extends", "members", "systems", "ablation"),
}


def by_edition(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[int, Raw]:
    """The whole config under each edition: vidcap's defaults, with the user's laid over them."""
    layers = {1: {key: value for key, value in defaults.items() if key != "editions"}}
    for edition, changes in sorted(defaults.get("editions", {}).items()):
        before = layers[edition - 1]
        for old, new in changes.get("renamed", {}).items():
            before = _renamed(before, "systems", old, new)
        layers[edition] = merge(before, changes)
    for section, name in taken_names(defaults, own):
        references = _REFERENCES.get(section, ())
        for edition, layer in layers.items():
            layers[edition] = _renamed(layer, section, name, f"builtin_{name}", references)
    return {edition: merge(layer, own) for edition, layer in layers.items()}


def taken_names(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The built-in names, newer than the first release, that the user defines for themselves."""
    layers = [defaults, *defaults.get("editions", {}).values()]
    return [
        (section, name)
        for section in SECTIONS
        if isinstance(entries := own.get(section), Mapping)
        for name, entry in merge(entries).items()
        if any(name in layer.get(section, {}) for layer in layers)
        and name not in _FIRST_NAMES[section]
        and _stands_alone(entry)
    ]


def _stands_alone(entry: object) -> bool:
    """Whether an entry says where it comes from, in terms that the first release had."""
    if not isinstance(entry, Mapping) or "edition" in entry:
        return False
    choice = entry.get("captioner") or entry.get("backbone")
    name = str(choice.get("name")) if isinstance(choice, Mapping) else ""
    return any(map(entry.get, _ORIGINS)) or name in _FIRST_NAMES["choices"] or ":" in name


def _renamed(raw: Raw, section: str, old: str, new: str, references: tuple[str, ...] = ()) -> Raw:
    """With an entry and its overrides under a new name, which the keys `references` follow."""
    result = {}
    for key, value in raw.items():
        if isinstance(value, dict):
            value = _renamed(value, section, old, new, references)
            if key == section and old in value:
                value[new] = value.pop(old)
        elif key in references and isinstance(value, list):
            value = [new if each == old else each for each in value]
        elif key in references and value == old:
            value = new
        result[key] = value
    return result
