"""A small dataset whose features show its entities, and the tagger's stages on it."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from vidcap.config.entities import TaggerSettings
from vidcap.entities.labels import Mined, build_entity_vocabulary
from vidcap.entities.out_of_fold import tag_out_of_fold
from vidcap.entities.training import TaggerTask, train_tagger
from vidcap.features.file import write_features
from vidcap.loop.run import Run

CPU = torch.device("cpu")
ENTITIES = ("cat", "cook", "dog", "red", "run", "sing")
SETTINGS = TaggerSettings(hidden=16, dropout=0.1, learning_rate=0.02, epochs=3, folds=3)


@dataclass(frozen=True)
class World:
    folder: Path

    def features(self, split):
        return [self.folder / f"{split}.h5"]

    def mined(self, split):
        return self.folder / f"{split}.json"

    @property
    def vocabulary(self):
        return self.folder / "vocabulary.tsv"

    def create(self):
        rng = np.random.default_rng(0)
        for split, count in [("train", 96), ("val", 24)]:
            entities, items = {}, []
            for index in range(count):
                shown, length = rng.random(len(ENTITIES)) < 0.35, rng.integers(1, 5)
                entities[f"{split}{index}"] = [ENTITIES[i] for i in np.flatnonzero(shown)]
                rows = 2 * shown - 1 + rng.normal(0, 0.1, (length, len(ENTITIES)))
                items.append((f"{split}{index}", rows, np.arange(length)))
            groups = {video: f"group{index // 4}" for index, video in enumerate(entities)}
            Mined(entities, groups).save(self.mined(split))
            write_features(self.features(split)[0], items)
        build_entity_vocabulary(self.mined("train"), self.vocabulary, 10)
        return self

    def train(self, name, settings=SETTINGS):
        train_tagger(*self._inputs(), settings, Run(self.folder / name, "key", 1, CPU))
        return self.folder / name

    def out_of_fold(self, name, settings=SETTINGS):
        output = self.folder / f"{name}.scores.h5"
        tag_out_of_fold(*self._inputs(), settings, Run(self.folder / name, "key", 1, CPU), output)
        return output

    def _inputs(self):
        features = self.features("train"), self.features("val")
        return *features, self.mined("train"), self.mined("val"), self.vocabulary


def signalled(stage, name, number, step):
    """Run a stage, and send this process a signal during a training step."""
    loss, steps = TaggerTask.loss, []

    def counted(task, batch):
        steps.append(batch)
        if len(steps) == step:
            os.kill(os.getpid(), number)
        return loss(task, batch)

    TaggerTask.loss = counted
    stage(name)
