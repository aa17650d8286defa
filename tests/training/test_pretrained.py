"""Both objectives on a tiny pretrained model, whose visual tokens say a colour."""

import itertools

import numpy as np
import pytest
import torch

from tests.captioning.test_speech import Pitches
from tests.models.tiny_vlm import SIZE, qwen3_vl, save_tiny_vlm
from tests.training.toy import COLOURS, CPU
from tests.video.talking import tone, write_talk
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.features import FeatureSettings
from vidcap.config.training import RlSettings, XeSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.errors import VidcapError
from vidcap.features import speech
from vidcap.features.encoder import VideoEncoder
from vidcap.features.file import write_features
from vidcap.features.vlm import packed
from vidcap.loop.run import Run
from vidcap.models.inputs import InputFiles
from vidcap.models.trained import load_model
from vidcap.text.words import spelt
from vidcap.training.data import Batches, SplitFiles
from vidcap.training.rl import train_rl
from vidcap.training.xe import train_xe

CAPTIONS = [f"A {colour} star." for colour in COLOURS]
LOOP = {"batch_videos": 1, "accumulate": 2, "epochs": 2, "learning_rate": 0.01}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    files = SplitFiles(folder / "clips.json", [folder / "rows.h5"])
    pairs = zip(COLOURS, CAPTIONS, strict=True)
    save_clips(files.clips, [Clip(id, id, "train", (caption,), id) for id, caption in pairs])
    rng = np.random.default_rng(0)
    rows = [(id, rng.normal(size=(2, 4 * 32)), np.arange(2.0)) for id in COLOURS]
    write_features(files.features[0], rows)
    tower = save_tiny_vlm(folder / "base") | {"revision": "first"}
    settings = {"name": "vlm", "tower": tower, "dropout": 0.1, "max_length": 10}
    return files, CAPTIONERS.validate(settings)


@pytest.fixture(scope="module")
def tuned(data, tmp_path_factory):
    (files, captioner), run = data, Run(tmp_path_factory.mktemp("tuned"), "key", 0, CPU)
    settings = XeSettings(epochs=40, patience=40, learning_rate=0.02, captions_per_video=1)
    train_xe(files, files, None, captioner, settings, run)
    return run.folder


def test_it_learns_what_the_frames_show_in_the_style_of_its_captions(data, tuned):
    model = load_model(tuned, CPU)
    inputs = InputFiles(model.settings, data[0].features, None).read(COLOURS)
    assert [each.caption for each in model.greedy(model.encode(inputs))] == CAPTIONS


def test_a_model_with_no_fast_path_learns_on_the_plain_one_and_says_so(data, tmp_path, caplog):
    files = SplitFiles(data[0].clips, [tmp_path / "rows.h5"])
    pictures = 255 * torch.tensor([*itertools.product([0, 1], repeat=3)], dtype=torch.uint8)[1:]
    rows = [packed(each[:, None, None].expand(3, 16, 32), SIZE).repeat(2, 1) for each in pictures]
    named = zip(COLOURS, rows, strict=False)
    write_features(files.features[0], [(id, each.numpy(), np.arange(2.0)) for id, each in named])
    tower = save_tiny_vlm(tmp_path / "base", qwen3_vl) | {"input": "video"}
    captioner = CAPTIONERS.validate({"name": "vlm", "tower": tower, "max_length": 10})
    settings = XeSettings(epochs=40, patience=40, learning_rate=0.02, captions_per_video=1)
    train_xe(files, files, None, captioner, settings, run := Run(tmp_path / "xe", "key", 0, CPU))
    assert "trains on the plain one" in caplog.text
    model = load_model(run.folder, CPU)
    inputs = InputFiles(model.settings, files.features, None).read(COLOURS)
    assert [each.caption for each in model.greedy(model.encode(inputs))] == CAPTIONS
    rl = RlSettings(**LOOP, baseline="leave_one_out", gamma=0.9, kl=0.1)
    train_rl(files, files, run.folder, rl, after := Run(tmp_path / "rl", "key", 0, CPU))
    assert load_model(after.folder, CPU).settings.tower.input == "video"


def test_it_learns_captions_that_depend_on_what_is_said_alone(data, tmp_path, monkeypatch):
    model = Pitches()
    monkeypatch.setattr(speech, "Whisper", lambda *_: model)
    hearing = VideoEncoder(FeatureSettings(backbone={"name": "whisper", "model": "a/b"}), CPU)
    sounds = [{1: tone(1, pitch=300)}, {1: tone(1, pitch=500)}, None]
    ids, files = COLOURS[:3], SplitFiles(data[0].clips, [tmp_path / "f.h5", tmp_path / "s.h5"])
    videos = [write_talk(tmp_path / f"{id}.mkv", own) for id, own in zip(ids, sounds, strict=True)]
    heard = [hearing(video) for video in videos]
    assert [spelt(rows[0]) for rows, _ in heard] == ["300", "500", ""]
    long = write_talk(tmp_path / "long.mkv", {1: tone(1, pitch=300), 4: tone(1, pitch=500)})
    before = model.windows
    parts = [spelt(hearing(long, *span)[0][0]) for span in [(0, 2), (2, 3), (3, 6)]]
    assert (parts, model.windows - before) == (["300", "", "500"], 1)
    write_features(files.features[0], [(id, np.ones((2, 4 * 32)), np.arange(2.0)) for id in ids])
    write_features(files.features[1], [(id, *own) for id, own in zip(ids, heard, strict=True)])
    captioner = data[1].model_copy(update={"hears": True, "dropout": 0})
    settings = XeSettings(epochs=80, patience=80, learning_rate=0.02, captions_per_video=1)
    train_xe(files, files, None, captioner, settings, run := Run(tmp_path / "xe", "key", 0, CPU))
    model = load_model(run.folder, CPU)
    inputs = InputFiles(model.settings, files.features, None).read(ids)
    assert [each.caption for each in model.greedy(model.encode(inputs))] == CAPTIONS[:3]


def test_adapters_are_not_put_on_another_revision(data, tuned):
    with pytest.raises(VidcapError, match="`revision: first`"):
        load_model(tuned, CPU, data[1].tower.model_copy(update={"revision": "second"}))


@pytest.mark.parametrize("objective", ["xe", "rl"])
def test_an_interruption_costs_no_bit(objective, data, tuned, tmp_path, monkeypatch):
    files, captioner = data

    def train(name):
        run = Run(tmp_path / name, "key", 3, CPU, save_seconds=0)
        if objective == "xe":
            train_xe(files, files, None, captioner, XeSettings(**LOOP), run)
        else:
            settings = RlSettings(**LOOP, baseline="leave_one_out", gamma=0.9, kl=0.1)
            train_rl(files, files, tuned, settings, run)
        return run.weights.read_bytes()

    expected, calls, load = train("whole"), itertools.count(), Batches.load

    def load_or_stop(self, plan):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return load(self, plan)

    monkeypatch.setattr(Batches, "load", load_or_stop)
    with pytest.raises(KeyboardInterrupt):
        train("stopped")
    assert train("stopped") == expected
    assert next(calls) == 3 + 4  # Of six batches, the first step's two were not read again.
