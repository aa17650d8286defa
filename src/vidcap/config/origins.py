"""Each resolved setting, and the layer of the config in which it is written."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from vidcap.config.experiment import Experiment
from vidcap.config.merge import Raw, merge
from vidcap.config.schema import Config

Key = tuple[str, ...]
BUILT_IN = "built in"
_NOT_SETTINGS = ("overrides", "help", "addresses")  # The first shows where it takes effect.


def resolved(
    config: Config, experiment: Experiment, dataset: str, system: str | None
) -> dict[Key, dict[Key, Any]]:
    """The entries to show, each with its values by their keys."""
    entries: dict[Key, Any]
    if system is None:
        own = {key: value for key, value in config if not isinstance(value, dict)}
        said = {key: value for key, value in experiment.dataset if key not in _NOT_SETTINGS}
        entries, rows = {(): own, ("datasets", dataset): said}, experiment.dataset.systems
    else:
        entries, rows = {("systems", system): experiment.systems[system]}, (system,)
    for name in experiment.feature_sets(experiment.rows(rows)):
        entries["features", name] = experiment.features[name]
    return {title: dict(_leaves(entry)) for title, entry in entries.items()}


def _leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, BaseModel):  # Its dump would leave out some keys at their defaults.
        value = {
            f.alias or name: getattr(value, name) for name, f in type(value).model_fields.items()
        }
    if isinstance(value, Mapping) and value:
        for name, item in value.items():
            yield from _leaves(item, (*key, str(name)))
    else:
        yield key, json.loads(json.dumps(value, default=lambda each: each.model_dump(mode="json")))


class Origins:
    """The layers of the config, each with its name, as `merge` lays them."""

    def __init__(
        self, layers: Sequence[tuple[str, Raw]], dataset: str, experiment: Experiment
    ) -> None:
        self._dataset, self._experiment = dataset, experiment
        self._layers = [(name, dict(_leaves(merge(layer)))) for name, layer in layers]

    def of(self, title: Key, key: Key, value: object) -> str | None:
        for base, points in self._experiment.sweeps.items():
            if title[:1] == ("systems",) and ".".join(key) in points.get(title[1], {}):
                return f"systems.{base}.sweep"
        found = [
            (name, place, written[place])
            for place in self._places(title, key)
            for name, written in reversed(self._layers)
            if place in written
        ]
        for index, (name, place, said) in enumerate(found):
            if _is_same(said, value):
                # A user's own value can lose to a built-in one in a more particular place.
                lost = [each for each, *_ in found[index:] if name == BUILT_IN != each]
                entry = place[: -len(key)] if place[-len(key) :] == key else place
                origin = name if entry == title else f"{name}, {'.'.join(entry)}"
                return f"{origin}; this overrules {lost[0]}" if lost else origin
        return None

    def _places(self, title: Key, key: Key) -> Iterator[Key]:
        """Where a value may be written. The first that has it wins."""
        dataset = "datasets", self._dataset
        if not title or title == dataset:
            yield *title, *key
            return
        section, name = title
        names = self._experiment.lineage[name] if section == "systems" else (name,)
        for each in reversed(names):
            yield *dataset, "overrides", section, each, *key
            yield section, each, *key
        if section == "systems" and key == ("features",):
            yield *dataset, "features"
            yield from (("systems", each, "preferred_features") for each in reversed(names))


def _is_same(written: Any, value: Any) -> bool:
    """A value that another `name` has set aside is not the one that holds."""
    if isinstance(value, list):  # Which may be written in short.
        return not isinstance(written, list) or len(written) == len(value)
    try:
        return bool(written == value or float(written) == value)  # YAML reads 1e-3 as text.
    except (TypeError, ValueError):
        return False
