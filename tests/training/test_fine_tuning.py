"""Starting from a model that was trained on other data."""

import pytest
import torch

from tests.training.toy import CPU, caption, make_toy, member, small
from vidcap.config.training import RlSettings
from vidcap.errors import VidcapError
from vidcap.loop.run import Run
from vidcap.models.trained import load_model
from vidcap.training.rl import train_rl

NEW = ("pink", "grey", "blue")


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    sizes = {"train": 64, "val": 8, "test": 16}
    return make_toy(tmp_path_factory.mktemp("other"), colours=NEW, sizes=sizes)


@pytest.mark.parametrize("objective", ["xe", "rl"])
@pytest.mark.parametrize(
    "captioner",
    [
        small("gru_attention", tied_embeddings=True, standardize=True),
        small("docs.examples.mean_gru:MeanGru"),
    ],
    ids=["tied", "own"],
)
def test_the_vocabulary_grows_and_old_words_keep_their_weights(
    toy, other, tmp_path, captioner, objective
):
    start, run = toy.fit(captioner, tmp_path / "old"), Run(tmp_path / "new", "key", 1, CPU)
    still = {"learning_rate": 1e-12, "epochs": 1}
    changed = captioner.model_copy(update={"dropout": 0.3})
    if objective == "xe":
        other.fit(changed, run.folder, 1, start, **still)
    else:
        rl = RlSettings(**still)
        train_rl(other.train, other.val, start, rl, run, None, other.vocabulary, changed)
    old, new = load_model(start, CPU), load_model(run.folder, CPU)
    assert new.settings.dropout == 0.3
    size = len(old.tokenizer)
    assert new.tokenizer.tokens[:size] == old.tokenizer.tokens
    assert set(new.tokenizer.tokens[size:]) == {"pink", "grey"}
    weights = new.network.state_dict()
    for name, before in old.network.state_dict().items():
        torch.testing.assert_close(weights[name][: len(before)], before)


def test_new_words_are_learnt(other, half_trained, tmp_path):
    captioner = small("lstm_attention", standardize=True)
    model = other.fit(captioner, tmp_path, start=half_trained, epochs=10, captions_per_video=1)
    captions = caption([member(model, other.test)], tmp_path)
    assert {text.split()[1] for text in captions.values()} == set(NEW)


def test_other_widths_are_refused(half_trained, tmp_path):
    wide = make_toy(tmp_path, sizes={"train": 4, "val": 2, "test": 1}, noise_width=3)
    message = r"train.features.h5: the features are 15 wide, and the model reads 14"
    with pytest.raises(VidcapError, match=message):
        wide.fit(small("lstm_attention"), tmp_path / "xe", start=half_trained)
    with pytest.raises(VidcapError, match=message):
        train_rl(wide.train, wide.val, half_trained, RlSettings(), Run(tmp_path, "key", 0, CPU))


def test_another_shape_of_model_is_refused(other, half_trained, tmp_path):
    with pytest.raises(VidcapError, match=r"use its settings \(hidden: 32\)"):
        other.fit(small("lstm_attention", hidden=8, standardize=True), tmp_path, start=half_trained)
