"""The stages that caption a split, and the folders that they load."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.training.toy import CPU, caption, make_toy, member, small, system
from vidcap.entities.scores import EntityScores, write_scores
from vidcap.errors import VidcapError
from vidcap.features.file import FeatureFile, write_features
from vidcap.metrics.captions import load_seed_captions
from vidcap.models.trained import load_model
from vidcap.systems.split import load_details, sample_split

SIZES = {"train": 48, "val": 4, "test": 9}


def changed(member, **changes):
    return member.model_copy(update=changes)


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return make_toy(tmp_path_factory.mktemp("toy"), sizes=SIZES)


@pytest.fixture(scope="module")
def members(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    names = ["topk_attention", "lstm_attention", "transformer"]
    return [member(toy.fit(small(name), folder / name, epochs=3), toy.test) for name in names]


def test_an_ensemble_of_architectures_with_their_own_features(toy, members, tmp_path):
    wide = replace(make_toy(tmp_path, sizes=SIZES, noise_width=5), vocabulary=toy.vocabulary)
    members = [*members, member(wide.fit(small("pooled_gru"), tmp_path / "pooled"), wide.test)]
    captions = caption(members, tmp_path, beam=3)
    seeds, details = (
        load_seed_captions(tmp_path / "seeds.json"),
        load_details(tmp_path / "details.json"),
    )
    assert list(captions) == list(details) == list(toy.answers())
    assert seeds == {each.label: caption([each], tmp_path / "alone", beam=3) for each in members}
    features = FeatureFile(toy.test.features[0])
    for id, found in details.items():
        texts, scores = zip(*found.ranked, strict=True)
        assert texts[0] == captions[id] == " ".join(found.words)
        assert len(set(texts)) == 3
        assert list(scores) == sorted(scores, reverse=True)
        assert found.times == pytest.approx(features.times(id), abs=1e-3)
        assert np.shape(found.attention) == (len(found.words), len(found.times))
        np.testing.assert_allclose(np.sum(found.attention, axis=1), 1, atol=0.01)


def test_attention_over_entities_is_not_passed_off_as_frames(members, tmp_path):
    caption(members[:1], tmp_path)
    assert all(each.attention is None for each in load_details(tmp_path / "details.json").values())


def test_the_batch_size_changes_no_caption(members, tmp_path, monkeypatch):
    together = caption(members, tmp_path)
    monkeypatch.setattr("vidcap.systems.split.BATCH_CAPTIONS", 1)
    assert caption(members, tmp_path) == together


def test_an_empty_split_gives_empty_files(members, tmp_path):
    write_features(tmp_path / "none.h5", [])
    assert caption([changed(members[1], features=[str(tmp_path / "none.h5")])], tmp_path) == {}
    assert load_seed_captions(tmp_path / "seeds.json") == {"lstm_attention": {}}
    assert load_details(tmp_path / "details.json") == {}


def test_samples_depend_on_the_seed_alone(members, tmp_path):
    with system(members[1:2], tmp_path) as files:
        first, again, other = (sample_split(*files, 3, seed, "cpu") for seed in (0, 0, 1))
    assert first == again != other
    assert [len(each) for each in first.values()] == [3] * SIZES["test"]


def test_members_with_different_vocabularies_are_refused(members, tmp_path):
    other = make_toy(tmp_path, sizes=SIZES, colours=("pink", "grey", "teal"))
    stranger = member(other.fit(small("pooled_gru"), tmp_path / "stranger"), other.test)
    with pytest.raises(VidcapError, match=r"stranger and .* different vocabularies"):
        caption([*members, stranger], tmp_path)


def test_other_inputs_than_the_models_are_refused(toy, members, tmp_path):
    with pytest.raises(VidcapError, match=r"features.h5.* are 28 wide, and the system reads 14"):
        caption([changed(members[1], features=members[1].features * 2)], tmp_path)
    with pytest.raises(VidcapError, match=r"reads features. Name their sets"):
        caption([changed(members[1], features=())], tmp_path)
    scores = EntityScores(toy.test.entities)
    write_scores(tmp_path / "other.h5", scores.entities[::-1], [("a", scores.read("test0"))])
    for tagger in (None, tmp_path / "other.h5"):
        with pytest.raises(VidcapError, match=r"reads entities. Give it its own tagger"):
            caption([changed(members[0], tagger=tagger)], tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "no_such_module:Class"}, "could not be imported"),
        ({"hidden": 8}, "weights.safetensors does not fit"),
        ({"hidden": "wide"}, "model.json is damaged"),
    ],
)
def test_a_folder_that_cannot_be_loaded_is_named(members, tmp_path, change, message):
    path = shutil.copytree(members[1].model, tmp_path / "model") / "model.json"
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"captioner": content["captioner"] | change}))
    with pytest.raises(VidcapError, match=message):
        load_model(path.parent, CPU)


def test_details_load_without_torch():
    code = "import sys; sys.modules['torch'] = None; import vidcap.systems.split"
    subprocess.run([sys.executable, "-c", code], check=True)
