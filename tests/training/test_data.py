"""Batches, and what training makes of incomplete data."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.training.toy import small
from vidcap.config.training import XeSettings
from vidcap.corpus.clips import Clip, load_clips, save_clips
from vidcap.errors import VidcapError
from vidcap.features.file import FeatureFile
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.trained import load_model
from vidcap.text.vocabulary import END, Vocabulary
from vidcap.training.conformance import example
from vidcap.training.data import Batches, SplitData
from vidcap.training.task import cross_entropy, training_data

LSTM = small("lstm_attention")


def epoch(files, seed=0, **settings):
    """Every (video, caption) pair that an epoch trains on."""
    batches = Batches(SplitData(files, LSTM, "training"), XeSettings(batch_videos=7, **settings))
    return [
        (id, caption)
        for batch in map(batches.load, batches.plan(np.random.default_rng(seed)))
        for id, captions in zip(batch.ids, batch.captions, strict=True)
        for caption in captions
    ]


@pytest.fixture
def varied(toy, tmp_path):
    """Videos with one to seven captions, all different."""
    words = ["red", "green", "blue", "left", "right", "up", "down"]
    clips = [
        replace(clip, captions=tuple(f"a {word}" for word in words[: 1 + number % 7]))
        for number, clip in enumerate(load_clips(toy.val.clips))
    ]
    save_clips(tmp_path / "clips.json", clips)
    return replace(toy.val, clips=tmp_path / "clips.json"), clips


@pytest.mark.parametrize("captions_per_video", [1, 4])
def test_an_epoch_has_every_caption_once_with_its_own_video(varied, captions_per_video):
    files, clips = varied
    expected = [(c.id, text) for c in clips for text in c.captions]
    found = epoch(files, captions_per_video=captions_per_video)
    assert sorted(found) == sorted(expected)
    assert found != expected


def test_epoch_captions_draws_afresh_each_epoch(varied):
    files, clips = varied
    first, second = (epoch(files, seed, epoch_captions=2) for seed in (0, 1))
    assert Counter(id for id, _ in first) == {c.id: min(2, len(c.captions)) for c in clips}
    assert set(first) != set(second)


def test_a_caption_that_is_cut_has_no_end_token():
    model, inputs = example(small("pooled_gru", max_length=4))
    memory, captions = model.encode(inputs), [["a man"], ["two cats sing"], ["the red dog runs"]]
    whole = model.log_probs(memory, captions)
    assert whole.mask.sum(dim=1).tolist() == [3, 4, 5]
    expected = -whole.values[:, :4].sum().item() / 3
    assert cross_entropy(model, memory, captions).item() == pytest.approx(expected)


def test_clips_without_features_or_captions_are_left_out(toy, tmp_path, caplog):
    first, *rest = load_clips(toy.val.clips)
    bad = Clip("bad", "bad", "val", ("a red square",), "bad")
    save_clips(tmp_path / "clips.json", [bad, replace(first, captions=()), *rest])
    data = SplitData(replace(toy.val, clips=tmp_path / "clips.json"), LSTM, "training")
    assert data.ids == [clip.id for clip in rest]
    assert "1 training clips have no features" in caplog.text


@pytest.mark.parametrize(("split", "purpose"), [("train", "training"), ("val", "validation")])
def test_a_split_with_nothing_to_use_is_refused(toy, tmp_path, split, purpose):
    save_clips(tmp_path / "none.json", [])
    for change, message in [
        ({"clips": tmp_path / "none.json"}, f"none.json has no {purpose} clips"),
        ({"features": toy.test.features}, f"None of the .* {purpose} clips .*test.features.h5"),
    ]:
        with pytest.raises(VidcapError, match=message):
            replace(toy, **{split: replace(getattr(toy, split), **change)}).fit(LSTM, tmp_path)


def test_standardizing_uses_the_training_split_and_is_kept(toy, tmp_path):
    folder = toy.fit(small("pooled_gru", standardize=True), tmp_path)
    features = FeatureFile(toy.train.features[0])
    mean = np.concatenate([features.read(id) for id in features.ids]).mean(axis=0)
    kept = load_model(folder, "cpu").network.standardize.mean
    np.testing.assert_allclose(kept, mean, atol=1e-5)


def test_a_unigram_start_predicts_each_word_as_often_as_training_has_it(toy):
    settings, vocabulary = small("pooled_gru", unigram_start=True), Vocabulary.load(toy.vocabulary)
    data = SplitData(toy.train, settings, "training")
    model = CaptionerModel.create(settings, training_data(data, toy.vocabulary))
    shares = model.network.output_bias.detach().exp()
    captions = [caption for each in data.references.values() for caption in each]
    words = [word for caption in captions for word in [*caption.split(), "."]]
    for id, word in [(END, "."), *((vocabulary.tokens.index(w), w) for w in ("red", "moves"))]:
        assert shares[id] == pytest.approx(words.count(word) / len(words), rel=0.02)
