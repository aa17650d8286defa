import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.metrics.sentences import WORDS, candidates, joined, reference_sets
from tests.metrics.tiny_nli import save_tiny_nli
from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment.distilled import DESCRIPTION, DistilledEntailment, open_judge
from vidcap.entailment.network import MEANING, TOPIC, EntailmentNetwork, Lexicon
from vidcap.errors import VidcapError
from vidcap.loop.run import WEIGHTS
from vidcap.loop.weights import save_weights

CPU = torch.device("cpu")
IDS, MADE = candidates(0, reference_sets(0), count=50)
CAPTIONS = [" ".join(words) or "dog" for words in MADE]
REFERENCES = [joined(reference_sets(0))[id] for id in IDS]


@pytest.fixture
def student():
    torch.manual_seed(0)
    vectors = F.pad(F.normalize(torch.randn(len(WORDS), MEANING + TOPIC)), (0, 0, 1, 0))
    return DistilledEntailment(EntailmentNetwork(vectors).eval(), Lexicon(WORDS), 0.25, 0.1)


def test_padding_and_batch_change_nothing(student):
    together = student.log_odds(CAPTIONS, REFERENCES)
    alone = [student.log_odds([c], [r])[0] for c, r in zip(CAPTIONS, REFERENCES, strict=True)]
    assert together.std() > 0.1
    np.testing.assert_allclose(together, alone, atol=1e-5)
    for row, odds in enumerate(alone[:10]):
        beta = 1 / (1 + np.exp(student.shift - odds))  # Exactly on the threshold.
        verdict = student.entailed([CAPTIONS[row]], [REFERENCES[row]], beta)[0]
        assert student.entailed(CAPTIONS, REFERENCES, beta)[row] == verdict


def test_beta_and_the_shift_set_the_threshold(student):
    odds = student.log_odds(CAPTIONS, REFERENCES)
    beta = 1 / (1 + np.exp(student.shift - odds.mean()))
    assert (student.entailed(CAPTIONS, REFERENCES, beta) == (odds >= odds.mean())).all()
    assert not student.entailed(CAPTIONS, REFERENCES, 1).any()


def test_only_doubtful_captions_are_referred_with_their_best_reference(student):
    odds = student.log_odds(CAPTIONS, REFERENCES)
    beta = 1 / (1 + np.exp(student.shift - odds.mean()))
    student = replace(student, doubt=np.unique(abs(odds - odds.mean()).round(3))[8:10].mean())
    doubtful = abs(odds - odds.mean()) < student.doubt
    assert 0 < doubtful.sum() < len(odds) / 2

    class Contrary:
        def reach(self, pairs, thresholds):
            for row, (premise, caption) in zip(np.flatnonzero(doubtful), pairs, strict=True):
                (scores,) = student._score([CAPTIONS[row]], [REFERENCES[row]])
                assert (caption, scores[premise]) == (CAPTIONS[row], max(scores.values()))
            return odds[doubtful] < odds.mean()

    verdicts = replace(student, teacher=Contrary()).entailed(CAPTIONS, REFERENCES, beta)
    assert (verdicts == (odds >= odds.mean()) ^ doubtful).all()


@pytest.mark.parametrize(
    ("scores", "answer", "entailed"),
    [
        ({"best": -3, "other": -3.2}, -1, True),  # A near miss lifts the other by 2/3.
        ({"best": -3, "other": -3.2}, -2, False),  # This lifts it by only 1/3.
        ({"best": -2.5, "other": -9}, -1, False),
        ({"best": -2.5, "other": -9}, 0.1, True),  # A yes needs no other.
        ({"best": -2.5}, -0.1, False),
    ],
)
def test_a_referred_answer_corrects_the_other_pairs(student, monkeypatch, scores, answer, entailed):
    class Teacher:
        def reach(self, pairs, thresholds):
            assert pairs == (("best", "a dog"),)
            return answer >= np.array(thresholds)

    monkeypatch.setattr(DistilledEntailment, "_score", lambda *_: [scores])
    judge = replace(student, shift=-2.7, doubt=1, teacher=Teacher())
    assert judge.entailed(["A dog."], [list(scores)], 0.5).tolist() == [entailed]


def test_odd_text(student):
    captions = ["", "!", "dog", "dog " * 300, "ünknown wörds"]
    references = [["dog"], ["dog"], [], ["man " * 300, ""], ["ünknown"]]
    assert student.entailed(captions, references, 0).tolist() == [False] * 3 + [True] * 2
    assert student.entailed([], [], 0.33).shape == (0,)


def test_words_outside_the_lexicon_still_match(student):
    same, other = student.log_odds(["a yak", "a yak"], [["a yak"], ["a zebra"]])
    assert same != pytest.approx(other)


def test_no_tensor_is_made_on_the_wrong_device(student):
    meta = torch.device("meta")
    pairs = student.lexicon.encode([("a dog runs", "a dog")], [["a dog runs"]])
    assert student.network.to(meta)(pairs.to(meta)).device == meta


def test_it_loads_as_it_was_saved(student, tmp_path):
    student.save_description(tmp_path)
    save_weights(tmp_path / WEIGHTS, student.network)
    state = torch.get_rng_state()
    loaded = DistilledEntailment.load(tmp_path, CPU)
    assert torch.equal(state, torch.get_rng_state())
    assert (loaded.shift, loaded.doubt) == (0.25, 0.1)
    assert (loaded.log_odds(CAPTIONS, REFERENCES) == student.log_odds(CAPTIONS, REFERENCES)).all()

    content = json.loads((tmp_path / DESCRIPTION).read_text())
    for words in (WORDS[1:], [*WORDS, "yak"]):
        (tmp_path / DESCRIPTION).write_text(json.dumps({**content, "words": words}))
        with pytest.raises(VidcapError, match="does not describe its weights"):
            DistilledEntailment.load(tmp_path, CPU)


def test_a_job_gets_a_classifier_that_refers_and_caches(student, tmp_path):
    replace(student, doubt=99).save_description(tmp_path)
    save_weights(tmp_path / WEIGHTS, student.network)
    nli = EntailmentSettings(model=str(save_tiny_nli(tmp_path / "nli")))
    for runs_the_model in (True, False):
        with open_judge(nli, tmp_path, "cpu", tmp_path / "cache") as judge:
            judge.entailed(CAPTIONS, REFERENCES, 0.33)
        assert bool(judge.teacher.pairs_run) == runs_the_model
