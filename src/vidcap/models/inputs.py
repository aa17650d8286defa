"""A split's inputs to a captioner, read from disk a batch at a time."""

from collections.abc import Sequence
from pathlib import Path

import torch

from vidcap.config.captioners import CaptionerSettings
from vidcap.entities.scores import EntityScores
from vidcap.errors import VidcapError
from vidcap.features.file import JoinedFeatures
from vidcap.loop.masked import Inputs, pad


class InputFiles:
    """Opens only what the captioner reads. `ids` are the videos that have all of it."""

    def __init__(
        self, settings: CaptionerSettings, features: Sequence[Path], entities: Path | None
    ) -> None:
        given = {"features": list(features), "entities": [entities] if entities else []}
        for name in settings.reads or ["nothing"]:
            if not given.get(name):
                raise VidcapError(
                    f'The captioner "{settings.name}" reads {name}, which it was not given. '
                    'Its settings\' `reads` may name "features" and "entities": give each a file.'
                )
        self.name = ", ".join(str(path) for name in settings.reads for path in given[name])
        self.features = JoinedFeatures(features) if "features" in settings.reads else None
        self.scores = EntityScores(entities) if entities and "entities" in settings.reads else None
        self._timed = settings.reads_times
        self.entities = self.scores.entities if self.scores else ()
        self.widths = {"features": self.features.width} if self.features else {}
        if self.scores:
            self.widths["entities"] = len(self.entities)
        self._sources = [source for source in (self.features, self.scores) if source]
        self.ids = [id for id in self._sources[0].ids if id in self]

    def __contains__(self, id: object) -> bool:
        return all(id in source for source in self._sources)

    def read(self, ids: Sequence[str]) -> Inputs:
        inputs = {}
        if self.features:
            inputs["features"] = pad([self.features.read(id) for id in ids])
            if self._timed:
                inputs["times"] = pad([self.features.times(id).astype("f4") for id in ids])
        if self.scores:
            inputs["entities"] = pad([self.scores.read(id)[None] for id in ids])
        return inputs


def moved(inputs: Inputs, device: torch.device) -> Inputs:
    return {name: rows.to(device) for name, rows in inputs.items()}
