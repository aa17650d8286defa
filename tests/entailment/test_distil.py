"""Distillation from a teacher that follows a rule, which word overlap cannot express."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.metrics.tiny_nli import save_tiny_nli
from vidcap.config.rewards import DistillationSettings, EntailmentSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.entailment.distil import AGREEMENT, agreement, best_threshold, distil
from vidcap.entailment.distilled import DistilledEntailment
from vidcap.entailment.labels import save_samples, split_clips, training_pairs
from vidcap.entailment.nli import NliModel
from vidcap.errors import VidcapError
from vidcap.files.formats import read_tsv
from vidcap.loop.run import Run

CPU = torch.device("cpu")
KINDS = {"dog": "animal", "cat": "animal", "man": "human", "girl": "human"}
VERBS = ["runs", "sleeps", "jumps"]
WORDS = ["a", *KINDS, "animal", "human", *VERBS]


def rule(premise, hypothesis):
    known = {word for given in premise.split() for word in (given, KINDS.get(given))}
    return set(hypothesis.split()) <= known


def world(videos):
    rng, clips, samples = random.Random(0), [], {}
    for video in range(videos):
        noun, verb = rng.choice(list(KINDS)), rng.choice(VERBS)
        captions = (f"A {noun} {verb}.", f"a {noun}", f"a {noun} {rng.choice(VERBS)}")
        clips.append(Clip(f"v{video}", "", "train", captions, f"g{video // 2}"))
        nouns = [noun, "animal", "human", rng.choice(list(KINDS))]
        samples[f"v{video}"] = ["", *(f"a {noun} {verb}" for noun in nouns)]
    return clips, samples


@pytest.fixture
def asked(monkeypatch):
    pairs_run = []

    def log_odds(self, pairs, rough):
        pairs_run.extend(pairs)
        noise = 1e-6 * len(pairs)  # As rounding does, this depends on the batch.
        return np.float32([noise + (3 if rule(*pair) else -4) for pair in pairs])

    monkeypatch.setattr(NliModel, "log_odds", log_odds)
    return pairs_run


@pytest.fixture
def train(tmp_path, asked):
    teacher = save_tiny_nli(tmp_path / "nli", words=WORDS)

    def train(name, clips, samples, **keys):
        paths = tmp_path / "clips.json", tmp_path / "samples.json"
        save_clips(paths[0], clips)
        save_samples(paths[1], samples)
        settings = EntailmentSettings(model=str(teacher), distillation=DistillationSettings(**keys))
        distil(*paths, Run(tmp_path / name, "key", 0, CPU), settings, tmp_path / "cache")
        return tmp_path / name

    return train


def test_the_student_learns_what_overlap_cannot(train):
    folder = train("student", *world(200), epochs=20, patience=20, held_out_captions=150)
    rows = {row["classifier"]: row for row in read_tsv(folder / "agreement.tsv")}
    assert float(rows["network_alone"]["balanced_accuracy"]) >= 90
    assert 50 < float(rows["word_overlap"]["balanced_accuracy"]) < 85
    assert AGREEMENT.read(folder / "agreement.json")["captions"] == 100
    student = DistilledEntailment.load(folder, CPU)
    captions = ["A animal runs!", "a human runs", "a cat runs"]
    assert student.entailed(captions, [["a dog runs"]] * 3, 0.33).tolist() == [True, False, False]


def test_referring_every_caption_mends_an_untrained_network(train):
    clips, samples = world(100)
    clips = [replace(clip, captions=clip.captions[:1]) for clip in clips]  # All that is asked.
    folder = train("student", clips, samples, epochs=1, pairs=4, referred_share=1)
    rows = {
        row["classifier"]: row["balanced_accuracy"] for row in read_tsv(folder / "agreement.tsv")
    }
    assert float(rows["network_alone"]) < 90 < float(rows["distilled"])


def test_a_rerun_asks_nothing_and_gives_the_same_weights(train, asked):
    first = train("first", *world(30), epochs=2)
    asked.clear()
    second = train("second", *world(30), epochs=2)
    assert not asked
    for name in ("weights.safetensors", "classifier.json", "agreement.json"):
        assert (first / name).read_bytes() == (second / name).read_bytes()


def test_verdicts_of_one_kind_give_no_figure(train, caplog):
    clips, samples = world(6)
    folder = train("student", clips, {id: ["a yak"] for id in samples}, epochs=1)
    assert read_tsv(folder / "agreement.tsv")[0]["balanced_accuracy"] == "NA"
    assert DistilledEntailment.load(folder, CPU).shift == 0
    assert "agreement is NA" in caplog.text


def test_too_few_videos_with_samples(train):
    for clips, samples in (world(4), (world(30)[0], {"other": ["a dog"]})):
        with pytest.raises(VidcapError, match=r"too few.*classifier: exact"):
            train("student", clips, samples)


def test_no_recording_is_in_two_parts():
    parts = split_clips(world(150)[0])
    assert list(map(len, parts)) == [120, 10, 20]
    assert sum(len({clip.group for clip in part}) for part in parts) == 75


def test_the_budget_is_kept_and_goes_to_the_likeliest_references():
    captions = tuple(f"{'dog' if n < 3 else 'cat'} {n}" for n in range(20))
    samples = {"v": [f"dog w{n}" for n in range(500)]}
    pairs = training_pairs([Clip("v", "", "train", captions, "v")], samples, 400)
    sampled = [premise for premise, hypothesis in pairs if "w" in hypothesis]
    assert (len(pairs), len(sampled)) == (400, 300)
    assert 0.5 < np.mean(["dog" in premise for premise in sampled]) < 0.8
    assert all(premise != hypothesis for premise, hypothesis in pairs)


def test_agreement_weighs_both_verdicts_equally():
    exact = np.array([True] * 2 + [False] * 8)
    figures = agreement(np.array([True] + [False] * 7 + [True] * 2), exact)
    assert (figures["entailed_recall"], figures["unentailed_recall"]) == (50, 75)
    assert figures["balanced_accuracy"] == 62.5
    # Plain accuracy would be best with a threshold between 3 and 4.
    threshold, _ = best_threshold(np.array([4.0, 1, 3, 2, 0, 0, 0, 0, 0, 0]), exact, 0.05, 9)
    assert 0 < threshold < 1
