import numpy as np
import pytest
import torch
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge

from tests.metrics.coco_cider import coco_cider
from tests.metrics.sentences import candidates, joined, reference_sets
from vidcap.config.rewards import REWARDS, EntailmentSettings, RewardSettings
from vidcap.entailment.cident import Entailment
from vidcap.errors import VidcapError
from vidcap.rewards.base import Reward
from vidcap.rewards.build import Penalty, build_reward

TRAIN, VAL = joined(reference_sets(0, videos=20)), joined(reference_sets(1, videos=8))
IDS, WORDS = candidates(2, reference_sets(1, videos=8))
CAPTIONS = list(map(" ".join, WORDS))
ENDED = [row % 4 != 3 for row in range(len(IDS))]
# Those that run a model are tested with their metrics.
BY_REFERENCES = [name for name in REWARDS.entries if name not in ("claims", "grounding")]


def reward(*parts, references=TRAIN, **more):
    return build_reward([REWARDS.validate(part) for part in parts], references, **more)


def values(*parts, **more):
    return reward(*parts, **more)(IDS, CAPTIONS, ENDED).values


@pytest.mark.parametrize("scored", [None, VAL])
def test_cider_equals_pycocoevalcaps_with_training_frequencies_and_an_end_token(scored):
    def with_end(captions):
        return [f"{caption} <eos>" for caption in captions]

    expected = coco_cider(
        [with_end(captions) for captions in TRAIN.values()],
        [with_end((scored or TRAIN)[id]) for id in IDS],
        [caption + " <eos>" * ended for caption, ended in zip(CAPTIONS, ENDED, strict=True)],
    )
    np.testing.assert_allclose(values("cider", scored=scored), expected, atol=1e-9)


@pytest.mark.parametrize("name", BY_REFERENCES)
def test_a_reward_does_not_depend_on_its_minibatch(name):
    score = reward(name)
    together = score(IDS, CAPTIONS, ENDED).values
    alone = [score([i], [c], [e]).values[0] for i, c, e in zip(IDS, CAPTIONS, ENDED, strict=True)]
    assert together.max() > 0.3
    assert together.tolist() == alone


@pytest.mark.parametrize("name", BY_REFERENCES)
def test_case_and_punctuation_change_nothing(name):
    written = {id: [f"{text.capitalize()}!" for text in texts] for id, texts in TRAIN.items()}
    shouted = [f"{caption.upper()} ." for caption in CAPTIONS]
    assert (reward(name, references=written)(IDS, shouted, ENDED).values == values(name)).all()


def test_bleu_and_rouge_equal_pycocoevalcaps_sentence_scores():
    references = {row: VAL[id] for row, id in enumerate(IDS)}
    captions = {row: [caption] for row, caption in enumerate(CAPTIONS)}
    bleu = Bleu(4).compute_score(references, captions, verbose=0)[1][3]
    np.testing.assert_allclose(values("bleu4", scored=VAL), bleu, rtol=1e-9)
    rouge = Rouge().compute_score(references, captions)[1]
    np.testing.assert_allclose(values("rouge_l", scored=VAL), rouge, rtol=1e-9)


def test_rewards_are_summed_by_weight():
    mixed = values({"name": "cider", "weight": 0.5}, {"name": "bleu4", "weight": 2})
    np.testing.assert_allclose(mixed, 0.5 * values("cider") + 2 * values("bleu4"))


@pytest.mark.parametrize("name", BY_REFERENCES)
def test_the_penalty_wraps_any_reward_and_is_not_clipped(name):
    class LikesDogs:
        def entailed(self, captions, references, beta):
            assert (references, beta) == ([VAL[id] for id in IDS], 0.2)
            return np.array(["dog" in caption for caption in captions])

    got = reward(name, scored=VAL, penalty=Penalty(LikesDogs(), 0.45, 0.2))(IDS, CAPTIONS, ENDED)
    assert got.penalised.tolist() == ["dog" not in caption for caption in CAPTIONS]
    np.testing.assert_allclose(got.values, values(name, scored=VAL) - 0.45 * got.penalised)
    assert got.values.min() < 0
    assert reward(name)(IDS, CAPTIONS, ENDED).penalised is None


def test_the_real_model_penalises_a_guitar_for_a_violin():
    references = {
        "violin": ["A man is playing a violin."],
        "band": [
            "a crowd cheers",
            "a man is playing a violin",
            "a man plays a red guitar on stage",
        ],
        "vague": ["a person is playing an instrument"],
    }
    cases = {
        # A contradiction: the largest of the three classes is above beta, but entailment is not.
        ("violin", "a man is playing a guitar"): True,
        ("band", "a man is playing a guitar"): False,  # One reference is enough.
        ("violin", "a person is playing an instrument"): False,
        ("vague", "a man is playing a violin"): True,  # The reference is the premise.
    }
    judge = Entailment(EntailmentSettings(), torch.device("cpu"))
    arguments = *zip(*cases, strict=True), [True] * len(cases)
    cident = reward("cider", references=references, penalty=Penalty(judge, 0.45, 0.33))(*arguments)
    cider = reward("cider", references=references)(*arguments)
    assert cident.penalised.tolist() == list(cases.values())
    assert cider.values[0] > 0
    np.testing.assert_allclose(cider.values - cident.values, [0.45, 0, 0, 0.45])


class Brevity(Reward):
    class Settings(RewardSettings):
        slack: int = 0

    def score(self, caption, references):
        return len(caption) <= min(map(len, references)) + self.settings.slack


def test_a_users_reward_has_its_own_settings():
    mine = reward({"name": f"{__name__}:Brevity", "slack": 2}, references={"x": ["dog", "a dog"]})
    assert mine(["x", "x"], ["a man", "a woman"], [True, True]).values.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ([1.0, np.nan], 'gave nan for "a dog"'),
        ([np.inf, 0], 'gave inf for "a man"'),
        ([[1.0], [2.0]], r"shape \(2, 1\) for 2 captions"),
        (1.0, r"shape \(\) for 2 captions"),
        (["good", "bad"], "did not return numbers"),
    ],
)
def test_a_bad_result_names_the_reward(monkeypatch, result, message):
    monkeypatch.setattr(Brevity, "__call__", lambda *_: result)
    with pytest.raises(VidcapError, match=f"Brevity.*{message}"):
        reward(f"{__name__}:Brevity")(["v0", "v1"], ["a man", "a dog"], [True, True])


def test_no_reward_and_no_references_are_errors():
    with pytest.raises(VidcapError, match="at least one reward"):
        reward()
    with pytest.raises(VidcapError, match='"other" has no references'):
        reward("rouge_l")(["other"], ["a dog"], [True])
