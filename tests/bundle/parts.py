"""Tiny untrained parts of a system. Their weights are large, so captions depend on the input."""

import json

import numpy as np
import torch

from tests.training.toy import small
from vidcap.bundle.write import write_bundle
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.entities import TaggerSettings
from vidcap.config.features import FeatureSettings
from vidcap.config.text import TextSettings
from vidcap.config.training import DecodingSettings
from vidcap.entities.tagger import Tagger
from vidcap.files.digests import file_digest
from vidcap.loop.run import WEIGHTS
from vidcap.loop.weights import save_weights
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.trained import describe_model
from vidcap.models.vlm import Vlm
from vidcap.systems.confidence import Calibration
from vidcap.systems.stored import MemberFiles, SystemFiles
from vidcap.text.vocabulary import Vocabulary

CAPTIONS = ["a red square moves left", "a green circle moves up", "the blue star falls down"]
ENTITIES = ("square", "circle", "star", "move", "fall", "thing")
DECODING = DecodingSettings(beam=3, length_penalty=0.7)
IMPORTED = FeatureSettings(path="/data/features", fps=2, frames=6)


def save_model(folder, name, width, seed=0, captions=CAPTIONS):
    torch.manual_seed(seed)
    settings = small(name)
    vocabulary = Vocabulary.build(captions, TextSettings(min_count=1))
    widths = {key: width if key == "features" else len(ENTITIES) for key in settings.reads}
    model = CaptionerModel(settings, vocabulary, widths, ENTITIES if "entities" in widths else ())
    for parameter in model.network.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    describe_model(model, folder)
    save_weights(folder / WEIGHTS, model.network)
    (folder / "history.tsv").write_text("epoch\n")
    return folder


def save_adapters(folder, tower, seed=0, max_length=4):
    torch.manual_seed(seed)
    model = Vlm(CAPTIONERS.validate({"name": "vlm", "tower": tower, "max_length": max_length}))
    for parameter in model.network.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    describe_model(model, folder)
    save_weights(folder / WEIGHTS, model.network)
    return folder


def save_tagger(folder, width, seed=0):
    torch.manual_seed(seed)
    tagger = Tagger(TaggerSettings(hidden=8, threshold=0.5), width, ENTITIES)
    for parameter in tagger.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    tagger.describe(folder)
    save_weights(folder / WEIGHTS, tagger)
    return folder


def save_array(path, seed=0, rows=5, width=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float32))
    return path


def simple_bundle(folder, features=IMPORTED, width=4, name="pooled_gru", tagged=False):
    model = save_model(folder / "model", name, width)
    tagger = save_tagger(folder / "tagger", width) if tagged else None
    stored = system(member("0", model, ["f"], tagger), tagger_features=["f"])
    write_bundle(stored, {"f": features}, "", folder / "bundle")
    return folder / "bundle"


def calibrated_bundle(folder, features, width):
    stored = system(member("0", save_model(folder / "model", "pooled_gru", width), ["f"]))
    calibration = Calibration(weights={"probability": 0.5}, bias=1.5, fitted_on="nothing")
    write_bundle(stored, {"f": features}, "", folder / "bundle", calibration)
    return folder / "bundle"


def member(label, model, features, tagger=None):
    return MemberFiles(label=label, model=model, features=features, tagger=tagger)


def system(*members, **others):
    return SystemFiles(members=members, decoding=DECODING, **others)


def outputs(folder):
    return [folder / f"{name}.json" for name in ("captions", "seeds", "details")]


def edit(bundle, name, change):
    """Change a JSON file of a bundle, and keep the manifest's digest of it true."""
    content = json.loads((bundle / name).read_text())
    change(content)
    (bundle / name).write_text(json.dumps(content))
    if name != "bundle.json":
        digest = {name: file_digest(bundle / name)}
        edit(bundle, "bundle.json", lambda manifest: manifest["files"].update(digest))
