import json

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.metrics.coco_install import replace_java
from tests.metrics.sentences import WORDS
from tests.metrics.tiny_nli import save_tiny_nli
from vidcap.cli.main import app
from vidcap.config.rewards import ClaimSettings, RewardSettings
from vidcap.entailment.embeddings import Embedded
from vidcap.entailment.nli import NliModel
from vidcap.entailment.support import Answer, NliJudge
from vidcap.errors import VidcapError
from vidcap.metrics.claims import judge_captions, with_claims
from vidcap.metrics.scores import Scores
from vidcap.metrics.significance import compare, intervals
from vidcap.rewards.build import build_reward
from vidcap.text.claims import WORD

STORY = "A man opens the door. A dog eats some food. A girl waves."


class Literal:
    """Supports what a text says word for word."""

    def __call__(self, questions):
        found = (any(each.claim in text for text in each.texts) for each in questions)
        return [Answer(1, "supported") if each else Answer(0, "unmentioned") for each in found]

    def save(self):
        pass


def bags_of_words(texts):
    """In place of the embeddings: a word is like itself alone."""
    spans = {text: [word.span() for word in WORD.finditer(text)] for text in texts}
    words = {text: [text[a:b].lower() for a, b in own] for text, own in spans.items()}
    known = sorted(set().union(*words.values()))
    found = {}
    for text, own in words.items():
        rows = np.eye(len(known))[[known.index(word) for word in own]]
        whole = rows.sum(axis=0) / np.linalg.norm(rows.sum(axis=0))
        found[text] = Embedded(whole, rows, np.full(len(own), 5.0), spans[text])
    return found


class Subset:
    """In place of the NLI model: a premise entails its own words, and contradicts a cat."""

    def inferences(self, pairs, precision):
        words = [[set(WORD.findall(text.lower())) for text in pair] for pair in pairs]
        return np.array([(5 if new <= old else -9, "cat" in new) for old, new in words], np.float32)


@pytest.fixture
def judge():
    judge = NliJudge(ClaimSettings(), "cpu")
    judge._embedder, judge._nli = bags_of_words, Subset()
    return judge


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save_tiny_nli(tmp_path_factory.mktemp("nli"), words=[*WORDS, "A"]))


def test_claims_are_judged_against_all_references_together():
    references = ["A dog runs. It is brown. It barks.", "A man waves."]
    (found,) = judge_captions(Literal(), ["A dog runs. A man waves. Snow falls."], [references])
    assert (found.supported, found.covered) == (2 / 3, 2 / 4)
    assert found.f1 == pytest.approx(4 / 7)


def test_saying_nothing_earns_nothing_and_repeating_a_truth_hides_no_lie():
    captions = ["", "42.", "A girl waves. Snow falls.", "A girl waves. " * 5 + "Snow falls."]
    empty, dots, once, often = judge_captions(Literal(), captions, [[STORY]] * 4)
    assert empty.f1 == dots.f1 == empty.supported == 0
    assert often.supported == once.supported == 1 / 2


def test_verdicts_and_doubtful_words(judge):
    caption = "A girl waves. A cat eats some food. Snow falls."
    (scores,) = with_claims([Scores(("v",), (caption,))], {"v": [STORY]}, judge)
    verdicts = [claim.verdict for claim in scores.claims[0]]
    assert verdicts == ["supported", "contradicted", "unmentioned"]
    assert [caption[a:b] for a, b in scores.doubtful("v")] == ["cat", "Snow", "falls"]
    assert Scores.from_dict(json.loads(json.dumps(scores.to_dict()))).claims == scores.claims
    assert "claims" not in Scores().to_dict()


@pytest.mark.parametrize(
    ("caption", "references", "verdicts"),
    [
        ("A man opens the door, then a girl waves", [STORY], ["supported"]),
        ("A girl waves after a man opens the door", [STORY], ["supported"]),
        ("A girl waves, then a man opens the door", [STORY], ["contradicted"]),
        ("A man opens the door after a dog eats some food", [STORY], ["contradicted"]),
        ("A girl waves. A man opens the door", [STORY], []),
        ("A girl waves, then a man opens the door", ["A man opens the door", "A girl waves"], []),
        ("A girl waves, then a man opens the door", [STORY + " " + STORY], ["supported"]),
        ("A girl waves, then snow falls", ["..."], []),
    ],
)
def test_a_stated_order_is_a_claim(judge, caption, references, verdicts):
    (found,) = judge_captions(judge, [caption], [references])
    assert [claim.verdict for claim in found.claims[2:]] == verdicts
    if verdicts:
        assert (found.supported > 0.85) == (verdicts == ["supported"])


def test_totals_have_intervals_and_paired_tests():
    ids = tuple("abcdefgh")
    captions = [(STORY,) * 8, ("A girl waves.", "A girl waves. Snow falls.") * 4]
    sets = [Scores(ids, own) for own in captions]
    whole, part = with_claims(sets, dict.fromkeys(ids, (STORY,)), Literal())
    assert part.totals["Supported"] == pytest.approx(75)
    assert part.totals["ClaimF1"] == pytest.approx(2 / (1 / 75 + 3 / 100))
    low, high = intervals(part)["ClaimF1"]
    assert low < part.totals["ClaimF1"] < high
    assert compare(whole, part)["ClaimF1"].p < 0.01


def test_the_reward_pays_for_truth_and_for_cover():
    reward = build_reward([RewardSettings(name="claims")], {"v": [STORY]}, claims=Literal())
    captions = [STORY, "A girl waves.", "A girl waves. Snow falls.", "", STORY]
    whole, part, lie, empty, cut = reward(["v"] * 5, captions, [True] * 4 + [False]).values
    assert 1 == whole > part > lie > empty == cut == 0


def test_a_second_job_reads_the_cache(tiny, tmp_path, monkeypatch):
    settings = ClaimSettings(model=tiny, embeddings={"model": tiny})
    case = ["a man is playing. a dog runs"], [["a man is playing the guitar", "the dog runs"]]
    first = NliJudge(settings, "cpu", tmp_path)
    expected = judge_captions(first, *case)
    first.save()
    assert first.pairs_run
    monkeypatch.delattr(NliModel, "inferences")
    assert judge_captions(NliJudge(settings, "cpu", tmp_path), *case) == expected


def test_the_command_prints_the_columns_and_writes_the_details(tiny, tmp_path, monkeypatch):
    replace_java(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.csv").write_text("video,caption\n1.mp4,a man is playing\n2.mp4,the dog runs\n")
    (tmp_path / "p.json").write_text(json.dumps({"1": "a man is playing. a dog runs", "2": ""}))

    def run(*options):
        arguments = ["score", "p.json", "r.csv", "--json", *options]
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    models = "--claims-model", tiny, "--claims-embeddings", tiny
    totals = run("--claims", *models, "--details", "d.jsonl")
    assert f"|claims:{tiny},{tiny}," in totals["signature"]
    first, empty = map(json.loads, (tmp_path / "d.jsonl").read_text().splitlines())
    assert [claim["text"] for claim in first["claims"]] == ["a man is playing", "a dog runs"]
    assert (empty["id"], empty["claims"], empty["ClaimF1"]) == ("2", [], 0)
    for metric in ("CIDEr-D", "Supported", "Covered"):
        assert 0 < totals[metric] == pytest.approx(first[metric] / 2)

    run("--details", "d.jsonl")
    assert "claims" not in (tmp_path / "d.jsonl").read_text()
    for theirs in ('{"id": "1", "caption": "a dog"}', '{"path": "1.mp4"}', "[1]", "My notes"):
        (tmp_path / "finished.jsonl").write_text(theirs)
        with pytest.raises(VidcapError, match="did not write"):
            run("--details", "finished.jsonl")
        assert (tmp_path / "finished.jsonl").read_text() == theirs
    for options, message in {
        ("--details", "r.csv"): "would overwrite",
        ("--details", "."): "not a file",
        models: "need --claims",
    }.items():
        with pytest.raises(VidcapError, match=message):
            run(*options)


@pytest.mark.slow
def test_with_the_real_models_a_rewording_beats_a_copy_with_one_error():
    reference = "A woman opens a red box. She takes out two books. Then she leaves the room."
    captions = [
        "A lady opens a box that is red and removes a pair of books. Afterwards she walks out.",
        reference.replace("red", "blue"),
        "A woman opens a red box. She leaves the room. Then she takes out two books.",
    ]
    true, *false = judge_captions(NliJudge(ClaimSettings(), "cpu"), captions, [[reference]] * 3)
    for each in false:
        assert true.f1 > each.f1
        assert "contradicted" in [claim.verdict for claim in each.claims]
