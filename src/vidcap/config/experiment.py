"""One dataset with its feature sets and systems, all settled, and the models that they need."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from vidcap.config.datasets import DatasetSettings
from vidcap.config.features import FeatureSettings
from vidcap.config.sweeps import Point
from vidcap.config.systems import Objective, SystemSettings


@dataclass(frozen=True)
class Model:
    """Weights to train, once for each seed. Several systems may share them."""

    name: str
    objective: Objective
    system: SystemSettings
    start: "Model | None"  # The cross-entropy model that RL starts from.


@dataclass(frozen=True)
class Experiment:
    dataset: DatasetSettings
    features: dict[str, FeatureSettings]
    systems: dict[str, SystemSettings]
    lineage: dict[str, tuple[str, ...]]
    sweeps: dict[str, dict[str, Point]]

    def rows(self, names: tuple[str, ...]) -> list[str]:
        """The systems that `names` stand for: a sweep stands for its variants."""
        return list(dict.fromkeys(row for name in names for row in self.sweeps.get(name, [name])))

    def seeds(self, system: str) -> tuple[int, ...]:
        return self.systems[system].seeds or self.dataset.seeds

    def model(self, system: str) -> Model:
        """The model that a system decodes with."""
        return self._model(system, "rl" if self.systems[system].rl else "xe")

    @cached_property
    def models(self) -> dict[str, Model]:
        finals = [self.model(name) for name, system in self.systems.items() if system.trains]
        return {model.name: model for final in finals for model in (final.start, final) if model}

    def trained_members(self, system: str) -> list[str]:
        """The systems whose models a system decodes with: itself, its members, or none."""
        settings = self.systems[system]
        if settings.trains:
            return [system]
        found = [name for member in settings.members for name in self.trained_members(member)]
        return list(dict.fromkeys(found))

    def feature_sets(self, systems: list[str]) -> list[str]:
        """The feature sets that these systems or their members name."""
        names = [name for system in systems for name in (system, *self.trained_members(system))]
        run_here = [self.systems[name] for name in names if self.systems[name].reads_features]
        named = [system.features + system.neighbour_features for system in run_here]
        return list(dict.fromkeys(chain.from_iterable(named)))

    def _model(self, system: str, objective: Objective) -> Model:
        # The weights belong to the eldest ancestor that trains in just the same way.
        settings = self.systems[system]
        wanted = settings.training(objective)
        owner = next(
            name
            for name in self.lineage[system]
            if self.systems[name].training(objective) == wanted
        )
        if objective == "rl":
            return Model(owner, "rl", settings, self._model(system, "xe") if settings.xe else None)
        return Model(f"{owner}.xe" if self.systems[owner].rl else owner, "xe", settings, None)
