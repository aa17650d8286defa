import json

import numpy as np
import pytest

from tests.metrics.coco_install import replace_java
from vidcap.config.rewards import EntailmentSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.entailment.cident import Entailment
from vidcap.errors import VidcapError
from vidcap.metrics import coco
from vidcap.metrics.captions import load_captions, save_captions, save_seed_captions
from vidcap.metrics.scores import METRICS, SplitScores
from vidcap.metrics.split import score_split

REFERENCES = {
    "a": ("a man plays a guitar", "a man sings"),
    "b": ("a woman cuts an onion",),
    "c": ("two dogs run on grass", "dogs run"),
    "d": ("a car drives at night",),
    "unlabelled": (),
}
ENSEMBLE = {"a": "a man sings", "b": "a woman cuts", "c": "dogs run", "d": "", "unlabelled": "a"}
SEEDS = {"seed1": ENSEMBLE, "seed2": dict.fromkeys(REFERENCES, "a man sings")}


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    """What is put to a judge for which only a reference itself is entailed."""
    replace_java(monkeypatch, tmp_path)
    questions = []

    def entailed(self, captions, references, beta):
        questions.extend(zip(captions, references, strict=True))
        return np.array([caption in theirs for caption, theirs in questions[-len(captions) :]])

    monkeypatch.setattr(Entailment, "entailed", entailed)
    return questions


def write_fold(folder, ids, captioned=None):
    def own(captions):
        return {id: captions[id] for id in (ids if captioned is None else captioned)}

    paths = [folder / name for name in ("clips.json", "captions.json", "seeds.json")]
    save_clips(paths[0], [Clip(id, id, "val", REFERENCES[id], id) for id in ids])
    save_captions(paths[1], own(ENSEMBLE))
    save_seed_captions(paths[2], {label: own(each) for label, each in SEEDS.items()})
    return paths


def score(folder, clips, captions, seeds):
    output, systems = folder / "scores.json", {"xe": captions, "baseline": captions}
    settings = EntailmentSettings(penalty=0.5)
    score_split(clips, systems, {"xe": seeds}, output, settings, "cpu", None, meteor=False)
    return SplitScores.load(output)


def test_systems_and_seeds_are_scored_and_stored(tmp_path, caplog):
    split = score(tmp_path, *write_fold(tmp_path, REFERENCES))
    xe = split.systems["xe"]
    assert (split.expected_videos, xe.models, split.systems["baseline"].models) == (4, 2, 0)
    assert xe.ensemble.ids == ("a", "b", "c", "d")
    assert xe.ensemble.entailed == (True, False, True, False)
    totals = xe.ensemble.totals
    assert totals["CIDEnt"] == pytest.approx(totals["CIDEr-D"] - 100 * 0.5 * 2 / 4)
    assert totals["CIDEr-D"] == pytest.approx(np.mean(list(xe.ensemble.cider.values())))
    assert xe.seeds["seed1"].totals == totals != xe.seeds["seed2"].totals
    assert [scores.distinct_captions for scores in xe.seeds.values()] == [4, 1]
    assert "penalty=0.5" in split.signature
    assert not caplog.messages


def test_each_distinct_caption_of_a_video_is_scored_once(tmp_path, asked, monkeypatch):
    calls = []
    monkeypatch.setattr(coco.Rouge, "calc_score", lambda *arguments: calls.append(1) or 0)
    score(tmp_path, *write_fold(tmp_path, REFERENCES))
    assert len(asked) == len(set(asked)) == len(calls) == 6


def test_pooled_folds_score_as_one_set(tmp_path):
    whole = score(tmp_path, *write_fold(tmp_path, REFERENCES))
    folds = [write_fold(tmp_path / ids, ids) for ids in ("db", "ac")]
    pooled = score(tmp_path, *zip(*folds, strict=True))
    assert pooled.expected_videos == 4
    assert pooled.systems["xe"].ensemble.to_dict() == whole.systems["xe"].ensemble.to_dict()
    for label in SEEDS:
        assert pooled.systems["xe"].seeds[label].totals == whole.systems["xe"].seeds[label].totals
    with pytest.raises(VidcapError, match="earlier fold"):
        score(tmp_path, *zip(folds[0], folds[0], strict=True))


def test_an_incomplete_split_is_warned_of(tmp_path, caplog):
    split = score(tmp_path, *write_fold(tmp_path, "abcd", captioned="abc"))
    assert (split.systems["xe"].ensemble.videos, split.expected_videos) == (3, 4)
    assert "only 3 of the split's 4 videos" in caplog.text


def test_a_split_without_references_has_empty_scores(tmp_path):
    xe = score(tmp_path, *write_fold(tmp_path, ["unlabelled"])).systems["xe"]
    assert (xe.models, xe.ensemble.videos, xe.ensemble.cider) == (2, 0, {})
    assert xe.ensemble.totals == dict.fromkeys(METRICS)


def test_captions_of_another_split_are_refused(tmp_path):
    with pytest.raises(VidcapError, match=r'captions\.json has a caption for "c"'):
        score(tmp_path, *write_fold(tmp_path, "ab", captioned="abc"))


def test_stored_files(tmp_path):
    path = tmp_path / "file.json"
    save_captions(path, {"007": "=1+1 <b>é"})
    assert json.loads(path.read_bytes()) == [{"image_id": "007", "caption": "=1+1 <b>é"}]
    assert load_captions(path) == {"007": "=1+1 <b>é"}
    path.write_text('{"format": "vidcap.scores", "version": "1"}')
    for load in (load_captions, SplitScores.load):
        with pytest.raises(VidcapError, match="damaged"):
            load(path)
