"""One suite for every kind of system. A new kind adds a function to KINDS."""

import shutil

import numpy as np
import pytest
import torch

import vidcap
from tests.bundle.parts import (
    CAPTIONS,
    DECODING,
    IMPORTED,
    member,
    outputs,
    save_adapters,
    save_model,
    save_tagger,
    system,
)
from tests.bundle.test_captions import assert_same, assert_stage_repeats, imported
from tests.metrics.tiny_nli import save_tiny_nli
from tests.models.tiny_vlm import save_tiny_vlm
from tests.video.synthetic import scene, write_frames
from vidcap.bundle.write import write_bundle
from vidcap.config.consensus import ConsensusSettings
from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.entailment.distilled import DistilledEntailment
from vidcap.entailment.network import MEANING, TOPIC, EntailmentNetwork, Lexicon
from vidcap.errors import VidcapError
from vidcap.features.encoder import VideoEncoder
from vidcap.features.file import FeatureFile, write_features
from vidcap.files.formats import read_json
from vidcap.loop.weights import save_weights
from vidcap.metrics.captions import load_seed_captions
from vidcap.systems.neighbours import Neighbours
from vidcap.systems.split import caption_split, load_details
from vidcap.systems.stored import open_system
from vidcap.systems.system import ClipFeatures


def feature_set(members):
    """The tower of a pretrained member, or else imported arrays."""
    captioners = [read_json(each.model / "model.json")["captioner"] for each in members]
    if tower := captioners and captioners[0].get("tower"):
        return FeatureSettings(backbone=tower, frames=2, sampling="even", seek=True)
    return IMPORTED


def features(folder, count, members, seed=0):
    """The file of so many clips' features. Each clip lies beside it, as v0.npy or v0.mp4 ..."""
    if (settings := feature_set(members)) is IMPORTED:
        return imported(folder, count, seed)
    folder.mkdir(exist_ok=True)
    encode = VideoEncoder(settings, "cpu")
    videos = [write_frames(folder / f"v{n}.mp4", scene(seed + n, 8)) for n in range(count)]
    write_features(folder / "f.h5", [(video.stem, *encode(video)) for video in videos])
    return folder / "f.h5"


def consensus(folder, members=(), judge=None, **settings):
    train = FeatureFile(features(folder, 6, members, seed=10))
    captions = {id: [CAPTIONS[number % 3]] for number, id in enumerate(train.ids)}
    index = Neighbours.build(captions, map(train.read, captions), ConsensusSettings(**settings))
    index.save(folder / "index")
    files = {"neighbours": folder / "index", "features": ["f"], **(judge or {})}
    return system(*members, consensus=files, tagger_features=["f"])


def one_model(folder):
    return system(member("a", save_model(folder / "a", "lstm_attention", 4), ["f"]))


def ensemble(folder):
    entities = save_model(folder / "b", "topk_attention", 0)
    second = member("b", entities, [], save_tagger(folder / "tagger", 4))
    return system(*one_model(folder).members, second, tagger_features=["f"])


def constant(folder):
    return consensus(folder, neighbours=0)


def nearest(folder):
    return consensus(folder)


def consensus_of_two_vocabularies(folder):
    other = save_model(folder / "c", "pooled_gru", 4, captions=["one pink dot spins"])
    members = [*ensemble(folder).members, member("c", other, ["f"])]
    return consensus(folder, members, samples=4, fluency=0.1)


def consensus_by_exact_cident(folder):
    judge = {"entailment": {"model": str(save_tiny_nli(folder / "nli"))}}
    return consensus(folder, judge=judge, entailment={"beta": 0.99})


def consensus_by_distilled_cident(folder):
    torch.manual_seed(0)
    lexicon = Lexicon(sorted({word for caption in CAPTIONS for word in caption.split()}))
    network = EntailmentNetwork(torch.randn(len(lexicon.words) + 1, MEANING + TOPIC))
    DistilledEntailment(network, lexicon).save_description(folder / "judge")
    save_weights(folder / "judge" / "weights.safetensors", network)
    penalty = {"classifier": "distilled", "beta": 0.99}
    return consensus(folder, judge={"classifier": folder / "judge"}, entailment=penalty)


def pretrained_seeds(folder):
    tower = save_tiny_vlm(folder / "base")
    seeds = [member(str(n), save_adapters(folder / str(n), tower, n), ["f"]) for n in (1, 2)]
    return system(*seeds)


def consensus_of_a_pretrained_model(folder):
    members = pretrained_seeds(folder).members[:1]
    return consensus(folder, members, samples=4, fluency=0.1, keep_style=True, batched=True)


KINDS = [
    one_model,
    ensemble,
    constant,
    nearest,
    consensus_of_two_vocabularies,
    consensus_by_exact_cident,
    consensus_by_distilled_cident,
    pretrained_seeds,
    consensus_of_a_pretrained_model,
]


@pytest.fixture(params=KINDS)
def stored(request, tmp_path):
    return request.param(tmp_path / "origin")


@pytest.fixture
def split(tmp_path, stored):
    return {"f": features(tmp_path / "test", 3, stored.members)}


@pytest.fixture
def batch(split):
    file = FeatureFile(split["f"])
    return [ClipFeatures(id, {"f": (file.read(id), file.times(id))}) for id in file.ids]


def test_a_description_is_whole_and_does_not_depend_on_its_batch(stored, batch):
    with open_system(stored, "cpu") as opened:
        together = opened.describe(batch, DECODING, detailed=True)
        backwards = opened.describe(batch[::-1], DECODING)[::-1]
        alone = [opened.describe([clip], DECODING)[0] for clip in batch]
        narrow = opened.describe(batch, DecodingSettings(beam=1))
    assert list(opened.labels) == [each.label for each in stored.members]
    assert [len(each.best) for each in narrow] == [1] * len(batch)
    for found, *others in zip(together, backwards, alone, strict=True):
        captions, scores = zip(*found.best, strict=True)
        assert all(captions)
        assert 1 <= len(captions) == len(set(captions)) <= DECODING.beam
        assert list(scores) == sorted(scores, reverse=True)
        assert found.by_member.keys() == set(opened.labels)
        assert bool(found.entities) == bool(stored.taggers)
        for other in others:
            assert [caption for caption, _ in other.best] == list(captions)
            assert [score for _, score in other.best] == pytest.approx(scores, abs=1e-4)
            assert dict(other.entities) == pytest.approx(dict(found.entities), abs=1e-4)


def test_signals_are_one_for_each_caption_and_do_not_depend_on_the_batch(stored, batch):
    captions = [CAPTIONS[:2], CAPTIONS[2:3], CAPTIONS[1:2]]
    with open_system(stored, "cpu") as opened:
        together = opened.signals(batch, captions)
        alone = [opened.signals([clip], [own]) for clip, own in zip(batch, captions, strict=True)]
    assert together
    for name, values in together.items():
        assert values.shape == (4,)
        assert values == pytest.approx(np.concatenate([each[name] for each in alone]), abs=1e-4)


def test_a_moved_bundle_says_what_the_pipeline_said(stored, split, tmp_path):
    caption_split(stored, split, *outputs(tmp_path), "cpu")
    write_bundle(stored, {"f": feature_set(stored.members)}, "", bundle := tmp_path / "bundle")
    shutil.rmtree(tmp_path / "origin")

    texts = [file.read_text() for kind in ("*.json", "*.md") for file in bundle.rglob(kind)]
    assert not any(str(tmp_path) in text for text in texts)
    captioner, details = vidcap.load(bundle, "cpu"), load_details(tmp_path / "details.json")
    assert len(details) == 3
    for id, each in details.items():
        assert_same(captioner.describe(next((tmp_path / "test").glob(f"{id}.*"))), each)
    seeds = load_seed_captions(tmp_path / "seeds.json")
    assert {label: len(own) for label, own in seeds.items()} == {m.label: 3 for m in stored.members}
    assert_stage_repeats(bundle, split, tmp_path)


@pytest.mark.parametrize("classifier", ["exact", "distilled"])
def test_a_consensus_by_cident_is_not_bundled_without_its_judge(tmp_path, classifier):
    stored = consensus(tmp_path, entailment={"classifier": classifier})
    with pytest.raises(VidcapError, match=f"{classifier} entailment classifier"):
        write_bundle(stored, {"f": IMPORTED}, "", tmp_path / "b")
    assert not list(tmp_path.glob(".b*"))
