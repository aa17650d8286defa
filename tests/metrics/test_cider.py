import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider

from tests.metrics.coco_cider import coco_cider
from tests.metrics.sentences import WORDS, candidates, joined, reference_sets
from vidcap.errors import VidcapError
from vidcap.metrics.cider import CiderD


@pytest.mark.parametrize("seed", range(3))
def test_a_split_scores_as_in_pycocoevalcap(seed):
    references = reference_sets(seed, videos=30)
    _, made = candidates(seed, references, count=30)
    captions = {id: [" ".join(words)] for id, words in zip(references, made, strict=True)}
    _, expected = Cider().compute_score(joined(references), captions)
    assert expected.max() > 0.5
    np.testing.assert_allclose(
        CiderD(references).score(list(references), made), expected, atol=1e-9
    )


def test_frequencies_can_come_from_another_corpus():
    corpus = reference_sets(0, videos=20)
    references = reference_sets(1, videos=5, words=["a", "zebra", *WORDS[1:]])
    ids, made = candidates(2, references)
    expected = coco_cider(
        list(joined(corpus).values()), [joined(references)[id] for id in ids], map(" ".join, made)
    )
    np.testing.assert_allclose(CiderD(references, corpus).score(ids, made), expected, atol=1e-9)


def test_real_captions_score_as_in_pycocoevalcap(real_data):
    references = {}
    for line in (real_data / "msvd/sents_val_lc_nopunc.txt").read_text().splitlines():
        id, _, caption = line.partition("\t")
        references.setdefault(id, []).append(caption.split())
    made = [sentences.pop() for sentences in references.values()]
    captions = {id: [" ".join(words)] for id, words in zip(references, made, strict=True)}
    _, expected = Cider().compute_score(joined(references), captions)
    np.testing.assert_allclose(
        CiderD(references).score(list(references), made), expected, atol=1e-9
    )


def test_the_matrix_is_exact_for_sentences_that_the_corpus_lacks():
    corpus = reference_sets(0)
    sets = list(reference_sets(1, videos=4, words=["a", "zebra", *WORDS[1:]]).values())
    _, made = candidates(2, corpus, count=15)
    expected = coco_cider(
        list(joined(corpus).values()),
        [list(map(" ".join, sentences)) for _ in made for sentences in sets],
        [" ".join(words) for words in made for _ in sets],
    ).reshape(len(made), len(sets))
    cider = CiderD(corpus)
    np.testing.assert_allclose(cider.matrix(made, sets), expected, atol=1e-9)
    np.testing.assert_allclose(cider.pairwise(made, sets[0]).mean(1), expected[:, 0], atol=1e-9)


def test_nothing_to_score():
    cider = CiderD(reference_sets(0))
    assert cider.score([], []).shape == (0,)
    assert cider.score(["v0"], [[]]).tolist() == [0]
    assert cider.matrix([], [[["a"]]]).shape == (0, 1)
    assert cider.matrix([["a"]], []).shape == (1, 0)
    assert cider.matrix([[], ["a"]], [[], [[]]]).tolist() == [[0, 0], [0, 0]]


def test_references_too_short_for_some_orders():
    cider = CiderD({"x": [["dog"]], "y": [["cat"]]})
    assert cider.score(["x", "x"], [["dog"], ["cat"] * 5]).tolist() == pytest.approx([2.5, 0])


def test_a_video_without_references_is_named():
    with pytest.raises(VidcapError, match="'bare' has no references"):
        CiderD({"x": [["dog"]], "bare": []}).score(["bare"], [["dog"]])
    with pytest.raises(VidcapError, match="needs references"):
        CiderD({})
