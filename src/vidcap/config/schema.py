"""The whole config: checked at once, and resolved for one dataset at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import Field, PrivateAttr

from vidcap.config.base import Positive, Settings
from vidcap.config.consistency import check_dataset, check_origins, check_systems
from vidcap.config.datasets import EDITIONS, DatasetSettings
from vidcap.config.definitions import Definitions
from vidcap.config.editions import by_edition
from vidcap.config.experiment import Experiment
from vidcap.config.features import FeatureSettings
from vidcap.config.merge import SECTIONS, Raw, merge
from vidcap.config.problems import Problems
from vidcap.config.recipes import Size, dataset_defaults

NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*"  # Names become parts of paths.


@dataclass(frozen=True)
class _Edition:
    """The entries as they are written, under one edition."""

    features: dict[str, Raw]
    systems: dict[str, Raw]
    datasets: dict[str, Raw]
    every_dataset: Raw
    every_system: Raw


class Config(Settings):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    cache: str = "results/cache"
    keep_frames: bool | None = None
    checkpoint_seconds: Positive = 180
    features: dict[str, Raw] = Field(default_factory=dict)
    systems: dict[str, Raw] = Field(default_factory=dict)
    datasets: dict[str, Raw] = Field(default_factory=dict)
    _editions: dict[str, tuple[int, _Edition]] = PrivateAttr(default_factory=dict)  # By dataset.

    def keeps_frames(self, dataset: str) -> bool:
        """Unless the user says, only the first edition does: frames are ten times the videos."""
        return self._editions[dataset][0] == 1 if self.keep_frames is None else self.keep_frames

    def experiment(self, dataset: str, size: Size | None = None) -> Experiment:
        """Resolve a dataset's settings. Without `size`, networks have the papers' sizes."""
        problems = Problems()
        experiment = _resolve(*self._editions[dataset], dataset, size, problems)
        problems.raise_any()
        assert experiment is not None
        return experiment


def parse_config(
    defaults: Mapping[str, Any],
    own: Mapping[str, Any] | None = None,
    begun: Mapping[str, int] | None = None,
) -> Config:
    """Check a whole config, `own` laid over `defaults`, and report all of its problems together.

    `begun` has the edition under which each dataset's results were made. A built-in dataset
    stays on it, unless `own` says otherwise.
    """
    own, problems = own or {}, Problems()
    layers = by_edition(defaults, own)
    raw = layers[1]
    problems.validate(Config, raw, "")
    editions = {number: _edition(layer, problems) for number, layer in layers.items()}
    said = {name for name, d in _entries(own, "datasets", Problems()).items() if "edition" in d}

    @cache
    def shared_problems(number: int) -> dict[str, str]:
        found, blank = Problems(), DatasetSettings(annotations=("-",))
        _resolve_entries(editions[number], blank, None, found)
        return found.found

    def attempt(name: str, number: int) -> tuple[int, Experiment | None, dict[str, str]]:
        found = Problems()
        return number, _resolve(number, editions[number], name, None, found), found.found

    experiments, chosen = {}, {}
    for name, dataset in editions[1].datasets.items():
        number = next((each for each in editions if each == dataset.get("edition")), 1)
        if name not in said:
            number = min(number, (begun or {}).get(name, number))
        number, experiment, found = attempt(name, number)
        # Settings that fit only the first edition were written for it.
        if found and name not in said and found.keys() - (first := attempt(name, 1))[2].keys():
            number, experiment, found = first
        chosen[name] = (number, editions[number])
        if experiment:
            experiments[name] = experiment
        shared = shared_problems(number)
        for key, message in (found | shared).items():
            is_override = key not in shared and not key.startswith("datasets.")
            problems.add(f"datasets.{name}.overrides.{key}" if is_override else key, message)
    check_origins(experiments, problems)
    problems.raise_any()
    config = Config.model_validate(raw)
    config._editions.update(chosen)
    return config


def _edition(layer: Raw, problems: Problems) -> _Edition:
    features, systems, datasets = (_entries(layer, section, problems) for section in SECTIONS)
    defaults = layer.get("every_dataset", {}), layer.get("every_system", {})
    return _Edition(features, systems, datasets, *defaults)


def _entries(raw: Mapping[str, Any], section: str, problems: Problems) -> dict[str, Raw]:
    entries = raw.get(section)
    usable = {}
    for name, entry in entries.items() if isinstance(entries, Mapping) else ():
        if not isinstance(name, str) or not re.fullmatch(NAME, name):
            problems.add(f"{section}.{name}", "a name is text of letters, digits, _ and -.")
        elif isinstance(entry, Mapping) and all(isinstance(key, str) for key in entry):
            usable[name] = dict(entry)
    return usable


def _resolve(
    edition: int, config: _Edition, name: str, size: Size | None, problems: Problems
) -> Experiment | None:
    key, written = f"datasets.{name}", config.datasets[name]
    if written.get("size") == "paper":
        size = None
    raw = merge(dataset_defaults(size), config.every_dataset, written)
    if raw.get("edition") in EDITIONS:
        raw["edition"] = edition
    dataset = problems.validate(DatasetSettings, raw, key) or _salvage(raw, key, problems)
    if dataset is None:
        return None
    experiment = _resolve_entries(config, dataset, size, problems)
    check_dataset(experiment, key, config.features, config.systems, config.datasets, problems)
    return experiment


def _salvage(raw: Raw, key: str, problems: Problems) -> DatasetSettings | None:
    """The dataset without its bad keys, so that its other problems show in the same report."""
    bad = {path[len(key) + 1 :].partition(".")[0] for path in problems.found}
    good = {name: value for name, value in raw.items() if name not in bad}
    return Problems().validate(DatasetSettings, {"annotations": "-", **good}, key)


def _resolve_entries(
    config: _Edition, dataset: DatasetSettings, size: Size | None, problems: Problems
) -> Experiment:
    features = {}
    for name, raw in _overridden(config.features, dataset.overrides.features).items():
        if settings := problems.validate(FeatureSettings, raw, f"features.{name}"):
            features[name] = settings
    written = _overridden(config.systems, dataset.overrides.systems)
    defaults = config.every_system if dataset.size == "auto" else {}
    definitions = Definitions(written, defaults, dataset, features, size, problems)
    for name in written:
        definitions.resolve(name)
    experiment = Experiment(
        dataset, features, definitions.systems, definitions.lineage, definitions.sweeps
    )
    check_systems(experiment, config.features, config.systems, config.datasets, problems)
    return experiment


def _overridden(entries: dict[str, Raw], overrides: dict[str, Raw]) -> dict[str, Raw]:
    return {name: merge(entry, overrides.get(name, {})) for name, entry in entries.items()}
