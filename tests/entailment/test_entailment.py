import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.reward_data import samples, training_references
from tests.metrics.sentences import candidates, joined, reference_sets
from tests.metrics.tiny_nli import LABELS, save_tiny_nli
from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment import cache as entailment_cache
from vidcap.entailment.cache import MARGINS, PairCache
from vidcap.entailment.cident import Entailment
from vidcap.entailment.nli import NliModel
from vidcap.entailment.text import likeliest_first
from vidcap.errors import VidcapError

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_nli(tmp_path_factory.mktemp("nli"))


@pytest.fixture(scope="module")
def cases():
    references = reference_sets(0)
    ids, made = candidates(0, references, count=40)
    return [" ".join(words) or "dog" for words in made], [joined(references)[id] for id in ids]


def judge(folder, cache=None):
    return Entailment(EntailmentSettings(model=str(folder)), CPU, cache)


def plain(folder, premises, hypotheses):
    """Each class's probability, by the library's own forward pass."""
    batch = AutoTokenizer.from_pretrained(folder)(
        premises, hypotheses, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        model = AutoModelForSequenceClassification.from_pretrained(folder)
        return model(**batch).logits.softmax(-1).numpy()


def plain_maxima(folder, captions, references):
    sizes = list(map(len, references))
    premises = [premise for premises in references for premise in premises]
    each = plain(folder, premises, np.repeat(captions, sizes).tolist())[:, 1]
    return np.maximum.reduceat(each, np.cumsum(sizes) - sizes)


@pytest.mark.parametrize(
    ("kind", "labels", "column"),
    [
        ("roberta", LABELS, 1),
        ("xlm-roberta", ("not_entailment", "entailment"), 1),
        ("bert", ("CONTRADICTION", "NEUTRAL", "ENTAILMENT"), 2),
        ("electra", ("entailment", "neutral", "contradiction"), 0),  # Has no packed path.
    ],
)
def test_probabilities_are_those_of_the_class_named_entailment(
    tmp_path, cases, kind, labels, column
):
    save_tiny_nli(tmp_path, kind, labels)
    hypotheses, premises = cases[0] * 2, [refs[i] for i in (0, -1) for refs in cases[1]]
    expected = plain(tmp_path, premises, hypotheses)[:, column]
    assert expected.std() > 0.01
    np.testing.assert_allclose(
        judge(tmp_path).probabilities(premises, hypotheses), expected, atol=1e-5
    )


@pytest.mark.skipif(not torch.cpu._is_vnni_supported(), reason="needs AVX-512 VNNI")
@pytest.mark.parametrize(
    ("kind", "precision"),
    [("roberta", "int8"), ("bert", "int8"), ("bert", "bfloat16"), ("electra", "bfloat16")],
)
def test_rough_answers_are_near_and_leave_the_exact_ones_alone(tmp_path, cases, kind, precision):
    model = NliModel(save_tiny_nli(tmp_path, kind), CPU)
    pairs = [(references[0], caption) for caption, references in zip(*cases, strict=True)]
    exact = model.log_odds(pairs)
    assert 1e-4 < abs(model.log_odds(pairs, precision) - exact).mean() < exact.std() / 10
    assert (model.log_odds(pairs) == exact).all()


@pytest.mark.slow
def test_the_real_models_rough_answers_are_well_within_their_margin():
    model = Entailment(EntailmentSettings(), CPU).model
    if not (torch.cpu._is_vnni_supported() or model.rough):
        pytest.skip("this CPU has no units for int8 or bfloat16")
    references, _ = training_references()
    ids = list(references)[:150]
    pairs = [
        pair
        for id, caption in zip(ids, samples(references, ids, seed=1), strict=True)
        for pair in likeliest_first(caption, references[id])[:4]
    ]
    errors = abs(model.log_odds(pairs, model.rough) - model.log_odds(pairs))
    assert errors.max() < MARGINS[model.rough] / 2


def test_verdicts_are_those_of_all_pairs_from_fewer(tiny, cases):
    maxima = plain_maxima(tiny, *cases)
    for beta in (0, *np.quantile(maxima, [0.21, 0.5, 0.79]), 1):
        assert (judge(tiny).entailed(*cases, beta) == (maxima >= beta)).all()
    eager = judge(tiny)
    eager.entailed(*cases, 0)
    assert eager.pairs_run <= len(cases[0])


def test_the_likeliest_reference_comes_first_and_only_once():
    references = ["a man is in a kitchen", "Two dogs run.", "two dogs run", "...", "a dog sleeps"]
    premises = [premise for premise, _ in likeliest_first("a dog is running", references)]
    assert premises == ["two dogs run", "a dog sleeps", "a man is in a kitchen"]


def test_empty_text_entails_and_follows_from_nothing(tiny):
    exact = judge(tiny)
    assert not exact.entailed(["", " . ", "dog", "dog"], [["dog"], ["dog"], [], ["!"]], 0).any()
    assert exact.entailed([], [], 0.33).shape == (0,)
    assert exact.pairs_run == 0


def test_a_long_pair_is_cut_to_fit(tiny):
    assert np.isfinite(judge(tiny).probabilities(["dog " * 500], ["a man"])).all()


def test_a_verdict_at_beta_depends_on_neither_batch_nor_cache(tiny, tmp_path, monkeypatch):
    class Noisy:
        batch_pairs, rough = 48, "int8"

        def log_odds(self, pairs, precision):
            if precision == "int8":
                return np.full(len(pairs), -0.9, np.float32)
            return np.full(len(pairs), 1e-5 if len(pairs) == 1 else -1e-5, np.float32)

    monkeypatch.setattr(Entailment, "model", Noisy())
    assert judge(tiny).entailed(["dog"], [["a dog"]], 0.5).all()
    batched = judge(tiny, tmp_path)
    assert batched.entailed(["dog", "man"], [["a dog"], ["a man"]], 0.5).all()
    batched.save()
    assert judge(tiny, tmp_path).entailed(["dog"], [["a dog"]], 0.5).all()


def test_loading_the_model_draws_no_random_numbers_and_autocast_is_ignored(tiny, cases):
    pairs = [refs[0] for refs in cases[1]], cases[0]
    state = torch.get_rng_state()
    with torch.autocast("cpu", torch.bfloat16):
        inside = judge(tiny).probabilities(*pairs)
    assert torch.equal(state, torch.get_rng_state())
    assert (inside == judge(tiny).probabilities(*pairs)).all()


def test_no_tensor_is_made_on_the_wrong_device(tiny):
    model = NliModel(tiny, torch.device("meta"))
    batch = model.tokenizer(["a dog", "a man runs"], ["dog"] * 2, padding=True, return_tensors="pt")
    odds = model.forward(batch)
    assert (odds.device.type, odds.shape) == ("meta", (2,))


def test_a_later_job_needs_no_model_however_the_text_is_written(tiny, cases, tmp_path):
    beta = np.median(plain_maxima(tiny, *cases))
    first = judge(tiny, tmp_path)
    verdicts = first.entailed(*cases, beta)
    first.save()
    later = judge(tiny, tmp_path)
    captions = [f" {caption.upper()}!" for caption in cases[0]]
    references = [[f"{text.title()} ?" for text in reversed(texts)] for texts in cases[1]]
    assert (later.entailed(captions, references, beta) == verdicts).all()
    assert "model" not in vars(later)


def test_other_weights_in_the_same_folder_get_their_own_cache(tmp_path):
    answers = set()
    for seed in range(2):
        exact = judge(save_tiny_nli(tmp_path / "nli", seed=seed), tmp_path / "cache")
        answers.add(exact.probabilities(["a dog runs"], ["dog"]).item())
        exact.save()
    assert len(answers) == 2


def test_jobs_share_a_folder_of_few_files_and_lose_nothing(tmp_path):
    jobs = [PairCache(tmp_path) for _ in range(3)]
    pairs = [("premise", str(number)) for number in range(60)]
    for number, pair in enumerate(pairs):
        jobs[number % 3].put([pair], np.float32([number]))
        jobs[number % 3].save()
        assert len(list(tmp_path.iterdir())) <= entailment_cache.MOST_FILES
    assert PairCache(tmp_path).get(pairs).tolist() == list(range(60))


def test_the_cache_forgets_its_oldest_pairs(monkeypatch):
    monkeypatch.setattr(entailment_cache, "MOST_PAIRS", 10)
    monkeypatch.setattr(entailment_cache, "MOST_UNSAVED", 5)
    cache, pairs = PairCache(None), [("premise", str(number)) for number in range(32)]
    for number, pair in enumerate(pairs):
        cache.put([pair], np.float32([number]))
    np.testing.assert_array_equal(cache.get(pairs), [np.nan] * 20 + list(range(20, 32)))


def test_a_damaged_cache_file_is_named(tmp_path):
    cache = PairCache(tmp_path)
    cache.put([("a", "b")], np.float32([1]))
    cache.save()
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(VidcapError, match=f"{path.name} is damaged"):
        PairCache(tmp_path)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_a_model_without_its_tokenizer_is_refused(tmp_path, kind):
    for file in save_tiny_nli(tmp_path, kind).glob("tokenizer*"):
        file.unlink()
    with pytest.raises(VidcapError, match="lacks the model's vocabulary"):
        NliModel(tmp_path, CPU)


def test_a_model_that_is_not_for_nli_is_refused(tmp_path):
    with pytest.raises(VidcapError, match="could not be loaded"):
        judge(tmp_path).entailed(["dog"], [["dog"]], 0.33)
    save_tiny_nli(tmp_path, labels=("LABEL_0", "LABEL_1"))
    with pytest.raises(VidcapError, match=r"LABEL_0, LABEL_1.*id2label"):
        judge(tmp_path).entailed(["dog"], [["dog"]], 0.33)
    AutoModelForSequenceClassification.from_pretrained(tmp_path).roberta.save_pretrained(tmp_path)
    with pytest.raises(VidcapError, match="no weights for classifier"):
        judge(tmp_path).entailed(["dog"], [["dog"]], 0.33)
