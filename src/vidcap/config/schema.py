"""The whole config: checked at once, and resolved for one dataset at a time."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from vidcap.config.base import Positive, Settings
from vidcap.config.consistency import check_dataset, check_origins, check_systems
from vidcap.config.datasets import DatasetSettings
from vidcap.config.definitions import Definitions
from vidcap.config.experiment import Experiment
from vidcap.config.features import FeatureSettings
from vidcap.config.merge import SECTIONS, Raw, merge
from vidcap.config.problems import Problems
from vidcap.config.recipes import Size, dataset_defaults

NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*"  # Names become parts of paths.


class Config(Settings):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    cache: str = "results/cache"
    keep_frames: bool = True
    checkpoint_seconds: Positive = 180
    features: dict[str, Raw] = Field(default_factory=dict)
    systems: dict[str, Raw] = Field(default_factory=dict)
    datasets: dict[str, Raw] = Field(default_factory=dict)

    def experiment(self, dataset: str, size: Size | None = None) -> Experiment:
        """Settle a dataset's settings. Without `size`, networks have the papers' sizes."""
        problems = Problems()
        experiment = _resolve(self, dataset, size, problems)
        problems.raise_any()
        assert experiment is not None
        return experiment


def parse_config(raw: Mapping[str, Any]) -> Config:
    """Check a whole config, and report all of its problems together."""
    problems = Problems()
    problems.validate(Config, raw, "")
    sections = {section: _entries(raw, section, problems) for section in SECTIONS}
    partial = Config.model_validate(sections)

    _resolve_entries(partial, DatasetSettings(annotations=("-",)), None, problems)
    shared = dict(problems.found)
    experiments = {}
    for name in partial.datasets:
        own = Problems()
        if experiment := _resolve(partial, name, None, own):
            experiments[name] = experiment
        for key, message in own.found.items():
            if key not in shared:  # Then it comes from this dataset's overrides.
                prefix = "" if key.startswith("datasets.") else f"datasets.{name}.overrides."
                problems.add(prefix + key, message)
    check_origins(experiments, problems)
    problems.raise_any()
    return Config.model_validate(raw)


def _entries(raw: Mapping[str, Any], section: str, problems: Problems) -> dict[str, Raw]:
    entries = raw.get(section)
    usable = {}
    for name, entry in entries.items() if isinstance(entries, Mapping) else ():
        if not isinstance(name, str) or not re.fullmatch(NAME, name):
            problems.add(f"{section}.{name}", "a name is text of letters, digits, _ and -.")
        elif isinstance(entry, Mapping) and all(isinstance(key, str) for key in entry):
            usable[name] = dict(entry)
    return usable


def _resolve(config: Config, name: str, size: Size | None, problems: Problems) -> Experiment | None:
    key, written = f"datasets.{name}", config.datasets[name]
    if written.get("size") == "paper":
        size = None
    raw = merge(dataset_defaults(size), written)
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
    config: Config, dataset: DatasetSettings, size: Size | None, problems: Problems
) -> Experiment:
    features = {}
    for name, raw in _overridden(config.features, dataset.overrides.features).items():
        if settings := problems.validate(FeatureSettings, raw, f"features.{name}"):
            features[name] = settings
    written = _overridden(config.systems, dataset.overrides.systems)
    definitions = Definitions(written, dataset, size, problems)
    for name in written:
        definitions.resolve(name)
    experiment = Experiment(
        dataset, features, definitions.systems, definitions.lineage, definitions.sweeps
    )
    check_systems(experiment, config.features, config.systems, config.datasets, problems)
    return experiment


def _overridden(entries: dict[str, Raw], overrides: dict[str, Raw]) -> dict[str, Raw]:
    return {name: merge(entry, overrides.get(name, {})) for name, entry in entries.items()}
