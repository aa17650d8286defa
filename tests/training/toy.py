"""A toy task in real files: say a thing's colour and shape, and which way it moves."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from vidcap.config.captioners import CAPTIONERS
from vidcap.config.entities import TaggerSettings
from vidcap.config.text import TextSettings
from vidcap.config.training import XeSettings
from vidcap.corpus.clips import Clip, load_clips, references, save_clips
from vidcap.entities.scores import EntityScores, write_scores
from vidcap.features.file import write_features
from vidcap.loop.run import Run
from vidcap.metrics.captions import load_captions
from vidcap.systems.split import caption_split
from vidcap.systems.stored import MemberFiles, SystemFiles
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.data import SplitFiles
from vidcap.training.xe import train_xe

CPU = torch.device("cpu")
COLOURS = ("red", "green", "blue")
SHAPES = ("square", "circle", "paper star")
MOTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}
SIZES = {"train": 160, "val": 24, "test": 40}
SMALL = {
    "hidden": 32,
    "embedding": 16,
    "projection": 16,
    "dropout": 0.1,
    "encoder_dropout": 0.1,
    "max_length": 8,
    "layers": 1,
    "heads": 2,
    "feed_forward": 48,
    "k": 4,
    "entity_embedding": 16,
}


# The networks that are trained from scratch.
ARCHITECTURES = [
    name for name, (_, settings) in CAPTIONERS.entries.items() if "hidden" in settings.model_fields
]


def small(name, **changes):
    keys = CAPTIONERS.settings_class(name).model_fields
    values = {key: value for key, value in (SMALL | changes).items() if key in keys}
    return CAPTIONERS.validate({"name": name, **values})


@dataclass(frozen=True)
class Toy:
    train: SplitFiles
    val: SplitFiles
    test: SplitFiles
    vocabulary: Path

    def fit(self, captioner, folder, seed=0, start=None, **settings):
        settings = XeSettings(**{"learning_rate": 0.01, "epochs": 1, "patience": 50, **settings})
        run = Run(folder, "key", seed, CPU)
        train_xe(self.train, self.val, self.vocabulary, captioner, settings, run, start)
        return folder

    def answers(self):
        return references(load_clips(self.test.clips))


def make_toy(folder, *, velocity=False, colours=COLOURS, sizes=SIZES, noise_width=2):
    """Without `velocity`, only the order of the rows tells left from right, or up from down."""
    rng = np.random.default_rng(0)
    entities = [*colours, *SHAPES, *MOTIONS, "thing", "video"]
    files = {}
    for split, size in sizes.items():
        clips, features, scores = [], [], []
        for number in range(size):
            id = f"{split}{number}"
            colour, shape, motion = (rng.choice(list(kind)) for kind in (colours, SHAPES, MOTIONS))
            caption = f"a {colour} {shape} moves {motion}"
            clips.append(Clip(id, id, split, (caption,) * (1 + number % 3), id))

            time = np.linspace(-1, 1, rng.integers(3, 6))
            looks = [colour == each for each in colours] + [shape == each for each in SHAPES]
            moving = [velocity and motion == each for each in MOTIONS]
            still = np.tile(looks + moving + [0] * noise_width, (len(time), 1))
            rows = np.hstack([still, np.outer(time, MOTIONS[motion])])
            features.append((id, rows + rng.normal(0, 0.05, rows.shape), time + 1))
            present = np.isin(entities, [colour, shape, motion])
            scores.append((id, 0.7 * present + rng.uniform(0, 0.2, len(entities))))
        paths = [folder / f"{split}.{name}" for name in ("json", "features.h5", "entities.h5")]
        save_clips(paths[0], clips)
        write_features(paths[1], features)
        write_scores(paths[2], entities, scores)
        files[split] = SplitFiles(paths[0], [paths[1]], paths[2])
    captions = [clip.captions[0] for clip in load_clips(files["train"].clips)]
    Vocabulary.build(captions, TextSettings(min_count=1)).save(folder / "vocabulary.json")
    return Toy(**files, vocabulary=folder / "vocabulary.json")


class Oracle:
    """Stands in for a tagger: its features are the toy's scores, and it passes them on."""

    settings = TaggerSettings()

    def __init__(self, scores, device):
        self.entities = EntityScores(scores).entities
        self.width = len(self.entities)

    def __call__(self, features):
        return features.values[:, 0]


def member(model, files):
    """Feature sets are named by their files."""
    features = [str(path) for path in files.features]
    return MemberFiles(label=model.name, model=model, features=features, tagger=files.entities)


@contextmanager
def system(members, folder, **decoding):
    """The members' ensemble, and the file of each feature set that it reads."""
    stored = SystemFiles(
        members=members, tagger_features=[str(folder / "scores.h5")], decoding=decoding
    )
    for scores in map(EntityScores, stored.taggers[:1]):
        rows = [(id, scores.read(id)[None], np.zeros(1)) for id in scores.ids]
        write_features(folder / "scores.h5", rows)
    with patch("vidcap.entities.tagger.load_tagger", Oracle):
        yield stored, {name: Path(name) for name in stored.feature_sets}


def caption(members, folder, **decoding):
    """The ensemble's captions; seeds.json and details.json are left in `folder`."""
    paths = [folder / f"{name}.json" for name in ("captions", "seeds", "details")]
    with system(members, folder, **decoding) as (stored, features):
        caption_split(stored, features, *paths, "cpu")
    return load_captions(paths[0])
