"""From systems as they are written, with `extends` and `sweep`, to their full settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from vidcap.config.captioners import PRETRAINED
from vidcap.config.datasets import DatasetSettings
from vidcap.config.features import FeatureSettings, fit_a_vlm
from vidcap.config.merge import Raw, merge, nested
from vidcap.config.problems import Problems
from vidcap.config.recipes import Size, system_defaults
from vidcap.config.sweeps import Point, grid, variant_name
from vidcap.config.systems import TRAINING_KEYS, SystemSettings


@dataclass
class Definitions:
    """Resolves one dataset's systems."""

    written: Mapping[str, Raw]
    dataset: DatasetSettings
    features: Mapping[str, FeatureSettings]
    size: Size | None
    problems: Problems
    systems: dict[str, SystemSettings] = field(default_factory=dict)
    lineage: dict[str, tuple[str, ...]] = field(default_factory=dict)  # The eldest comes first.
    sweeps: dict[str, dict[str, Point]] = field(default_factory=dict)
    _inherited: dict[str, Raw | None] = field(default_factory=dict)

    def resolve(self, name: str, children: tuple[str, ...] = ()) -> None:
        if name in self._inherited:
            return
        own = dict(self.written[name])
        parent, sweep = own.pop("extends", None), own.pop("sweep", None)
        if parent in (*children, name):
            cycle = " -> ".join([*children, name, parent])
            self.problems.add(f"systems.{name}.extends", f"makes a cycle: {cycle}.")
        elif parent is not None and str(parent) not in self.written:
            self.problems.unknown(f"systems.{name}.extends", "system", parent, self.written)
        elif parent is not None:
            self.resolve(parent, (*children, name))
        # A system with a broken parent is skipped: it would only repeat the parent's problems.
        if parent is None or self._inherited.get(str(parent)) is not None:
            self._define(name, parent, own, f"systems.{name}")
        self._inherited.setdefault(name, None)
        if sweep is not None and name in self.systems:
            self._expand(name, sweep)

    def _define(self, name: str, parent: str | None, own: Raw, key: str) -> None:
        raw = merge(self._inherited[parent] or {} if parent else {}, own)
        captioner = raw.get("captioner")
        architecture = str(captioner.get("name")) if isinstance(captioner, dict) else None
        defaults = system_defaults(architecture, self.size, bool(raw.get("init_from")))
        # RL must beat the model that it starts from, unless it is run as published.
        defaults = merge(defaults, {"rl": {"validate_start": self.dataset.size == "auto"}})
        if not raw.get("rl") and raw.get("rl") != {}:
            del defaults["rl"]
        is_free = "features" not in self.dataset.model_fields_set
        preferred = raw.get("preferred_features") if is_free else None
        full = merge({"features": preferred or self.dataset.features}, defaults, raw)
        if architecture in PRETRAINED and not self._add_tower(full, key):
            return
        if settings := self.problems.validate(SystemSettings, full, key):
            self.systems[name], self._inherited[name] = settings, raw
            self.lineage[name] = (*self.lineage.get(parent or "", ()), name)

    def _add_tower(self, system: Raw, key: str) -> bool:
        """A pretrained captioner is the model whose tower makes its features."""
        names = system["features"]
        names = list(names) if isinstance(names, list | tuple) else [names]
        found = [getattr(self.features.get(str(name)), "backbone", None) for name in names]
        if stated := system["captioner"].keys() & {"tower", "hears"}:
            remedy = "Leave it out, and name the model in their backbone."
            self.problems.add(
                f"{key}.captioner.{min(stated)}", f"follows from the features. {remedy}"
            )
        elif fit_a_vlm(found):
            system["captioner"] = system["captioner"] | {"tower": found[0], "hears": len(found) > 1}
            return True
        else:
            self.problems.add(
                f"{key}.features",
                "should be one valid feature set whose backbone is `vlm`: a pretrained captioner "
                "reads only its own tower, and speech. Write `features: vlm` or `[vlm, speech]`.",
            )
        return False

    def _expand(self, name: str, sweep: object) -> None:
        try:
            points = grid(sweep)
        except ValueError as error:
            self.problems.add(f"systems.{name}.sweep", f"{error}.")
            return
        self.sweeps[name] = {variant_name(name, point): point for point in points}
        for point in points:
            # A variant descends from the variants of only its XE and its RL settings, so that
            # all that agree on a stage find one owner of that stage's weights.
            parent = name
            for keys in (TRAINING_KEYS["xe"], TRAINING_KEYS["rl"], None):
                part = {k: v for k, v in point.items() if not keys or k.partition(".")[0] in keys}
                variant = variant_name(name, part)
                if variant not in self.systems and parent in self.systems:
                    own = merge(*(nested(key, value) for key, value in part.items()))
                    self._define(variant, parent, own, f"systems.{name}.sweep")
                parent = variant
