"""Whole trainings, from files to captions."""

from dataclasses import replace

import numpy as np
import pytest

from tests.training.toy import ARCHITECTURES, CPU, caption, make_toy, member, small
from vidcap.config.training import RlSettings
from vidcap.corpus.clips import load_clips, save_clips
from vidcap.entities.scores import EntityScores, write_scores
from vidcap.features.file import FeatureFile, write_features
from vidcap.files.formats import read_tsv
from vidcap.loop.run import Run
from vidcap.loop.weights import load_weights
from vidcap.metrics.cider import CiderD
from vidcap.training.data import SplitFiles
from vidcap.training.rl import train_rl

BLIND_TO_ORDER = ["pooled_gru", "docs.examples.mean_gru:MeanGru"]
SLOW = {  # To learn, at these sizes.
    "lstm_attention": {"epochs": 13, "learning_rate": 0.015},
    "entity_gru": {"epochs": 22},
    "topk_attention": {"epochs": 14, "learning_rate": 0.006},
}


def cider(captions, answers):
    metric = CiderD({id: [each.split() for each in texts] for id, texts in answers.items()})
    return metric.score(list(captions), [each.split() for each in captions.values()]).mean()


def shuffled(files, folder):
    features, scores = FeatureFile(files.features[0]), EntityScores(files.entities)
    pairs = list(zip(features.ids, np.roll(features.ids, 1), strict=True))
    write_features(folder / "f.h5", [(a, features.read(b), features.times(b)) for a, b in pairs])
    write_scores(folder / "e.h5", scores.entities, [(a, scores.read(b)) for a, b in pairs])
    return SplitFiles(files.clips, [folder / "f.h5"], folder / "e.h5")


@pytest.mark.parametrize("name", dict.fromkeys([*ARCHITECTURES, *BLIND_TO_ORDER]))
def test_every_architecture_learns_the_toy_task_and_takes_rl_steps(name, toy, tmp_path):
    if name in BLIND_TO_ORDER:
        toy = make_toy(tmp_path, velocity=True)
    captioner = small(name, hidden=64, embedding=64, projection=32, standardize=True)
    settings = {"epochs": 10, "schedule": "cosine", "learning_rate": 0.008, "warmup_steps": 10}
    model = toy.fit(
        captioner, tmp_path / "xe", captions_per_video=1, **settings | SLOW.get(name, {})
    )
    captions, answers = caption([member(model, toy.test)], tmp_path), toy.answers()
    assert np.mean([captions[id] == answers[id][0] for id in answers]) >= 0.9
    blind = caption([member(model, shuffled(toy.test, tmp_path))], tmp_path)
    assert cider(blind, answers) <= cider(captions, answers) / 2

    run = Run(tmp_path / "rl", "key", 0, CPU)
    train_rl(toy.val, toy.val, model, RlSettings(epochs=1, gamma=1), run)
    before, after = load_weights(model / "weights.safetensors"), load_weights(run.weights)
    assert all(after[key].isfinite().all() for key in before)
    assert not after["embedding.weight"].equal(before["embedding.weight"])


@pytest.fixture(scope="module")
def vague(tmp_path_factory):
    """Most references say nothing, so the likeliest caption is not the best rewarded one."""
    folder = tmp_path_factory.mktemp("vague")
    toy = make_toy(folder, velocity=True)
    for path in (toy.train.clips, toy.val.clips):
        clips = load_clips(path)
        save_clips(
            path, [replace(c, captions=(c.captions[0], *["a moves"] * 2) * 9) for c in clips]
        )
    captioner = small("pooled_gru", hidden=64, embedding=64, projection=32, standardize=True)
    return toy, toy.fit(captioner, folder / "xe", epochs=1, batch_videos=8, learning_rate=0.005)


@pytest.mark.parametrize("baseline", ["learned", "greedy", "leave_one_out"])
def test_the_policy_gradient_alone_raises_held_out_reward(baseline, vague, tmp_path):
    (toy, start), run = vague, Run(tmp_path / "rl", "key", 0, CPU)
    settings = RlSettings(
        baseline=baseline, gamma=1, learning_rate=1e-3, epochs=3, epoch_captions=1
    )
    train_rl(toy.train, toy.val, start, settings, run)
    before, after = (
        cider(caption([member(model, toy.test)], tmp_path, beam=1), toy.answers())
        for model in (start, run.folder)
    )
    assert after > before + 3  # Out of 10.
    history = read_tsv(run.history)
    assert float(history[-1]["reward"]) > float(history[0]["reward"])
    assert {"val_reward", "val_cider", "val_distinct"} <= history[0].keys()


def test_the_seed_decides_the_weights(toy, tmp_path):
    first, again, other = (
        (
            toy.fit(small("lstm_attention"), tmp_path / name, seed) / "weights.safetensors"
        ).read_bytes()
        for name, seed in [("first", 0), ("again", 0), ("other", 1)]
    )
    assert first == again != other
