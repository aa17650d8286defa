"""The whole config: checked at once, and resolved for one dataset at a time."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import Field, PrivateAttr

from vidcap.config.base import Place, Positive, Settings, suggestion
from vidcap.config.consistency import (
    check_dataset,
    check_feature_names,
    check_names,
    check_origins,
    check_systems,
)
from vidcap.config.datasets import DatasetSettings
from vidcap.config.definitions import Definitions
from vidcap.config.experiment import Experiment
from vidcap.config.features import FeatureSettings, VlmTowerSettings, with_tower_defaults
from vidcap.config.merge import SECTIONS, Raw, merge
from vidcap.config.problems import Problems
from vidcap.config.recipes import Size, dataset_defaults
from vidcap.errors import VidcapError

NAME = r"[A-Za-z0-9_][A-Za-z0-9_-]*"  # Names become parts of paths.
# Of a dataset and a tower: the short side of the images that its features were made from, if any.
MadeAt = Callable[[str, VlmTowerSettings], int | None]
_NO_EDITIONS = (
    "vidcap now has one set of defaults, those of edition 2. Delete this line. If it says 1, "
    "CHANGELOG.md has the keys that keep your results."
)


class Config(Settings):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    cache: Place = "results/cache"
    keep_frames: bool = False
    checkpoint_seconds: Positive = 180
    features: dict[str, Raw] = Field(default_factory=dict)
    systems: dict[str, Raw] = Field(default_factory=dict)
    datasets: dict[str, Raw] = Field(default_factory=dict)
    _made_at: MadeAt | None = PrivateAttr(None)

    def experiment(self, dataset: str, size: Size | None = None) -> Experiment:
        """Resolve a dataset's settings. Without `size`, networks have the papers' sizes."""
        if dataset not in self.datasets:
            hint = suggestion(dataset, self.datasets)
            raise VidcapError(f'The config has no dataset "{dataset}". {hint}')
        problems = Problems()
        experiment = _resolve(self, dataset, size, problems)
        problems.raise_any()
        assert experiment is not None
        return experiment


def parse_config(
    defaults: Mapping[str, Any], own: Mapping[str, Any] | None = None, made_at: MadeAt | None = None
) -> Config:
    """Check a whole config, `own` laid over `defaults`, and report all of its problems together."""
    own, problems = merge(own or {}), Problems()
    raw = merge(defaults, own)
    config = problems.validate(Config, raw, "")
    check_names(_entries(own, "systems", problems), defaults["systems"], problems)
    check_feature_names(_entries(own, "features", problems), problems)
    usable = Config(**{section: _entries(raw, section, problems) for section in SECTIONS})
    _resolve_entries(usable, DatasetSettings(annotations=("-",)), "", None, problems)
    shared, experiments = set(problems.found), {}
    for name in usable.datasets:
        found = Problems()
        if experiment := _resolve(usable, name, None, found):
            experiments[name] = experiment
        for key, message in found.found.items():
            is_override = key not in shared and not key.startswith("datasets.")
            problems.add(f"datasets.{name}.overrides.{key}" if is_override else key, message)
    check_origins(experiments, problems)
    problems.raise_any()
    assert config is not None
    config._made_at = made_at
    return config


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
    if "edition" in written:
        problems.add(f"{key}.edition", _NO_EDITIONS)
    if written.get("size") == "paper":
        size = None
    raw = merge(dataset_defaults(size), written)
    dataset = problems.validate(DatasetSettings, raw, key) or _salvage(raw, key, problems)
    if dataset is None:
        return None
    experiment = _resolve_entries(config, dataset, name, size, problems)
    check_dataset(experiment, key, config.features, config.systems, config.datasets, problems)
    return experiment


def _salvage(raw: Raw, key: str, problems: Problems) -> DatasetSettings | None:
    """The dataset without its bad keys, so that its other problems show in the same report."""
    bad = {path[len(key) + 1 :].partition(".")[0] for path in problems.found}
    good = {name: value for name, value in raw.items() if name not in bad}
    return Problems().validate(DatasetSettings, {"annotations": "-", **good}, key)


def _resolve_entries(
    config: Config, dataset: DatasetSettings, of: str, size: Size | None, problems: Problems
) -> Experiment:
    features = {}
    for name, raw in _overridden(config.features, dataset.overrides.features).items():
        if settings := problems.validate(FeatureSettings, raw, f"features.{name}"):
            if isinstance(tower := settings.backbone, VlmTowerSettings):
                made_at = (
                    config._made_at(f"{of}/features/{name}", tower) if config._made_at else None
                )
                settings = with_tower_defaults(settings, made_at)
            features[name] = settings
    written = _overridden(config.systems, dataset.overrides.systems)
    definitions = Definitions(written, dataset, features, size, problems)
    for name in written:
        definitions.resolve(name)
    experiment = Experiment(
        dataset, features, definitions.systems, definitions.lineage, definitions.sweeps
    )
    check_systems(experiment, config.features, config.systems, config.datasets, problems)
    return experiment


def _overridden(entries: dict[str, Raw], overrides: dict[str, Raw]) -> dict[str, Raw]:
    return {name: merge(entry, overrides.get(name, {})) for name, entry in entries.items()}
