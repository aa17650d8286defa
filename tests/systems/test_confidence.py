from dataclasses import replace

import numpy as np
import pytest

import vidcap
from tests.bundle.parts import CAPTIONS, DECODING, IMPORTED, edit, outputs
from tests.bundle.test_captions import imported
from tests.metrics.tiny_nli import save_tiny_nli
from tests.systems.test_conformance import nearest, one_model
from vidcap.bundle.write import write_bundle
from vidcap.captioning.trained import Trained
from vidcap.config.rewards import EntailmentSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.errors import VidcapError
from vidcap.features.file import FeatureFile
from vidcap.systems.calibrate import calibrate
from vidcap.systems.confidence import Calibration
from vidcap.systems.split import caption_split
from vidcap.systems.system import ClipFeatures, support


def test_with_many_verdicts_the_fit_finds_the_true_chances():
    random = np.random.default_rng(0)
    signals = {"telling": random.normal(3, 0.1, 8000), "idle": random.normal(size=8000)}
    chances = 1 / (1 + np.exp(-(12 * (signals["telling"] - 3) - 1)))
    fitted = Calibration.fit(signals, random.random(8000) < chances, "", None)
    assert np.abs(fitted.chances(signals) - chances).max() < 0.05


def test_a_few_verdicts_neither_reverse_a_signal_nor_give_certainty():
    signals = {"probability": np.array([-3.0, -1.0]), "constant": np.ones(2)}
    for entailed in ([True, False], [True, True], [False, False]):
        low, high = Calibration.fit(signals, entailed, "", None).chances(signals)
        assert 0.05 < low < high < 0.95


def test_support_is_the_share_of_other_texts_that_have_each_word():
    found = support("x", [["A dog sings.", ""]], [["a dog runs", "a man runs"]])
    assert {name: each.tolist() for name, each in found.items()} == {
        "x_mean": [0.5, 0],
        "x_least": [0, 0],
    }


@pytest.fixture(params=[one_model, nearest])
def bundle(request, tmp_path):
    stored, split = request.param(tmp_path / "origin"), {"f": imported(tmp_path / "val", 3)}
    caption_split(stored, split, *outputs(tmp_path), "cpu")
    clips = [Clip(f"v{n}", "", "val", (CAPTIONS[n],) * (n > 0), "") for n in range(3)]
    save_clips(tmp_path / "clips", clips)
    nli = EntailmentSettings(model=str(save_tiny_nli(tmp_path / "nli")))
    fitted = calibrate(stored, {}, split, tmp_path / "clips", tmp_path / "details.json", nli, "cpu")
    assert "of 2 validation clips" in fitted.fitted_on
    fitted.save(tmp_path / "calibration")
    loaded = Calibration.load(tmp_path / "calibration")
    write_bundle(stored, {"f": IMPORTED}, "", tmp_path / "bundle", loaded)
    return tmp_path / "bundle"


def test_a_bundle_has_a_confidence_that_a_defect_lowers_and_format_1_has_none(bundle, tmp_path):
    file = FeatureFile(tmp_path / "val" / "f.h5")
    clip = ClipFeatures("", {"f": (file.read("v1"), file.times("v1"))})
    batch = [clip, replace(clip, defect="blank")]
    sound, blank = Trained(bundle).load("cpu").system.describe(batch, DECODING)
    assert 0 < blank.confidence < 0.02 < sound.confidence < 1
    assert (sound.doubt, blank.doubt) == (None, "blank")
    (bare,) = Trained(bundle).load("cpu", bare=True).system.describe([clip], DECODING)
    assert (bare.caption, bare.confidence) == (sound.caption, None)
    array = tmp_path / "val" / "v1.npy"
    found = vidcap.load(bundle, "cpu").describe(array)
    assert found.confidence == pytest.approx(sound.confidence, abs=1e-3)

    edit(bundle, "bundle.json", lambda manifest: manifest["confidence"]["weights"].update(luck=1))
    with pytest.raises(VidcapError, match='signal "luck"'):
        vidcap.load(bundle, "cpu").describe(array)
    edit(bundle, "bundle.json", lambda old: (old.pop("confidence"), old.update(version="1")))
    found = vidcap.load(bundle, "cpu").describe(array)
    assert (found.caption, found.confidence) == (sound.caption, None)
