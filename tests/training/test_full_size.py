"""A few steps of every objective at the entailment paper's size."""

import math

import numpy as np
import pytest

from tests.training.toy import CPU
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.text import TextSettings
from vidcap.config.training import RlSettings, XeSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.entailment.cident import Entailment
from vidcap.features.file import write_features
from vidcap.files.formats import read_tsv
from vidcap.loop.run import Run
from vidcap.loop.weights import load_weights
from vidcap.text.vocabulary import SPECIALS, Vocabulary
from vidcap.training.data import SplitFiles
from vidcap.training.rl import train_rl
from vidcap.training.xe import train_xe

pytestmark = pytest.mark.slow
WORDS = [f"w{number}" for number in range(10_000)]


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """Two batches of 64 captions, over 50 rows of 1536, and the model that XE makes of them."""
    folder, rng, splits = tmp_path_factory.mktemp("paper"), np.random.default_rng(0), []
    for split, size in [("train", 32), ("val", 2)]:
        ids = [f"{split}{number}" for number in range(size)]
        texts = ([" ".join(rng.choice(WORDS, rng.integers(5, 20))) for _ in range(4)] for _ in ids)
        clips = [Clip(id, id, split, tuple(next(texts)), id) for id in ids]
        save_clips(folder / f"{split}.json", clips)
        rows = ((id, rng.random((50, 1536)), np.arange(50) / 3) for id in ids)
        write_features(folder / f"{split}.h5", rows)
        splits.append(SplitFiles(folder / f"{split}.json", [folder / f"{split}.h5"]))
    Vocabulary([*SPECIALS, *WORDS], TextSettings()).save(folder / "vocabulary.json")
    run, captioner = Run(folder / "xe", "key", 0, CPU), CAPTIONERS.validate("lstm_attention")
    train_xe(*splits, folder / "vocabulary.json", captioner, XeSettings(epochs=1), run)
    return splits, run


def test_cross_entropy(paper):
    [row] = read_tsv(paper[1].history)
    assert row["steps"] == "2"
    assert float(row["loss"]) == pytest.approx(12.5 * math.log(len(WORDS)), rel=0.15)


@pytest.mark.parametrize(
    "reward",
    [{"reward": "cider"}, {"entailment": {}}, {"reward": "bleu4"}, {"reward": "rouge_l"}],
    ids=["cider", "cident", "bleu4", "rouge_l"],
)
def test_policy_gradient(paper, reward, tmp_path):
    (splits, xe), run = paper, Run(tmp_path, "key", 0, CPU)
    judge = Entailment(EntailmentSettings(), CPU, None) if "entailment" in reward else None
    train_rl(*splits, xe.folder, RlSettings(epochs=1, **reward), run, judge)
    [row] = read_tsv(run.history)
    assert row["steps"] == "2"
    assert math.isfinite(float(row["reward"]))
    assert ("penalised" in row) == (judge is not None)
    before, after = load_weights(xe.weights), load_weights(run.weights)
    assert all(after[key].isfinite().all() and not after[key].equal(before[key]) for key in before)
