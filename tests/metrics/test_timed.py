"""Cases worked out by hand from the definitions."""

from itertools import combinations

import numpy as np
import pytest

from vidcap.metrics.java import has_java
from vidcap.metrics.significance import compare, intervals
from vidcap.metrics.timed import Event, best_ordered_sum, overlaps, score_timelines

DOG, CAT, HEN = "brown dogs chase red balls", "two cats drink warm milk", "old hens lay big eggs"
TRUTH = [Event(0, 10, (DOG,)), Event(10, 20, (CAT,))]


def timeline(*events):
    return [Event(start, end, (caption,)) for start, end, caption in events]


def totals(predicted, *annotations):
    return score_timelines([{"a": predicted}], {"a": annotations}, java=False)[0].totals


def at_each_overlap(found, metric):
    return [found[f"{metric}@{least}"] for least in (0.3, 0.5, 0.7, 0.9)]


def test_overlap_is_intersection_over_union():
    ours = timeline((0, 10, ""), (5, 15, ""), (2, 4, ""), (20, 30, ""), (3, 3, ""))
    expected = [[1, 0], [1 / 3, 1 / 3], [0.2, 0], [0, 0], [0, 0]]
    assert overlaps(ours, TRUTH) == pytest.approx(np.array(expected))


def test_precision_and_recall_are_means_over_the_overlaps():
    # The overlaps are 0.8 with the first, 0.4 with the second, and none.
    found = totals(timeline((0, 8, DOG), (12, 16, CAT), (30, 40, HEN)), TRUTH)
    assert at_each_overlap(found, "Precision") == pytest.approx([200 / 3, 100 / 3, 100 / 3, 0])
    assert at_each_overlap(found, "Recall") == [100, 50, 50, 0]
    assert (found["Precision"], found["Recall"]) == pytest.approx((100 / 3, 50))
    # A matched caption is its reference, and any other counts as wholly wrong.
    for metric in "ROUGE-L", "BLEU-4":
        assert at_each_overlap(found, metric) == pytest.approx(
            [200 / 3, 100 / 3, 100 / 3, 0], abs=0.01
        )
    assert at_each_overlap(found, "CIDEr-D") == pytest.approx([2000 / 3, 1000 / 3, 1000 / 3, 0])
    assert found["METEOR"] is found["SODA"] is None


def test_a_segment_meets_every_reference_that_it_overlaps_by_more_than_the_threshold():
    found = totals(timeline((0, 20, DOG)), TRUTH)  # Exactly 0.5 with each.
    assert at_each_overlap(found, "Recall") == [100, 0, 0, 0]
    assert at_each_overlap(found, "ROUGE-L") == [50, 0, 0, 0]


def test_each_measure_takes_its_best_annotator_and_the_text_takes_both():
    coarse = timeline((0, 10, HEN))
    fine = timeline((0, 10, DOG), (10, 20, CAT), (20, 30, HEN), (30, 40, HEN))
    found = totals(TRUTH, coarse, fine)
    assert (found["Precision"], found["Recall"]) == (100, 100)
    assert found["ROUGE-L"] == pytest.approx(200 / 3)


def test_videos_weigh_the_same_and_one_with_no_segments_scores_nothing():
    references = {"a": [TRUTH], "b": [TRUTH * 5], "c": [TRUTH]}
    ours, theirs = score_timelines(
        [{"a": TRUTH, "b": [], "c": TRUTH[:1]}, dict.fromkeys("abc", ())], references, java=False
    )
    found = [ours.totals[metric] for metric in ("Precision", "Recall", "BLEU-4")]
    assert found == pytest.approx([200 / 3, 50, 200 / 3], abs=0.01)
    assert compare(ours, theirs)["BLEU-4"].difference == pytest.approx(200 / 3, abs=0.01)
    assert intervals(ours)["Recall"] == (0, 100)


def test_the_best_ordered_matching_is_that_of_all_ordered_matchings():
    rng = np.random.default_rng(0)
    for rows, columns in rng.integers(0, 6, (40, 2)):
        worth = rng.random((rows, columns)) * (rng.random((rows, columns)) < 0.6)
        sums = [
            worth[list(ours), list(theirs)].sum()
            for size in range(min(rows, columns) + 1)
            for ours in combinations(range(rows), size)
            for theirs in combinations(range(columns), size)
        ]
        assert best_ordered_sum(worth) == pytest.approx(max(sums))


@pytest.mark.skipif(not has_java(), reason="needs Java")
def test_soda_pays_for_one_ordered_story():
    # METEOR is 1 for a caption and itself, and 0 for one that shares nothing with it.
    part = "brown dogs chase"
    # `part` as the reference: P = 3/5, R = 1, and one chunk of three words.
    swapped = 0.6 / (0.85 * 0.6 + 0.15) * (1 - 0.6 * (1 / 3) ** 0.2)
    cases = {
        "perfect": (TRUTH[::-1], 1),
        "loose": (timeline((0, 8, DOG), (12, 16, CAT), (30, 40, HEN)), 2 * (0.8 + 0.4) / (3 + 2)),
        "repeated": (TRUTH * 4, 2 * 2 / (8 + 2)),
        # Both overlap both, but in the wrong order only one pair can count: 9/19 against 8/20.
        "crossed": (timeline((0, 18, CAT), (1, 19, DOG)), 2 * (9 / 19) / (2 + 2)),
        "partial": (timeline((0, 10, part)), 2 * swapped / (1 + 2)),
        "empty": (timeline((0, 10, "")), 0),
        "none": ([], 0),
    }
    references = {name: [TRUTH, timeline((0, 20, HEN))] for name in cases}
    (found,) = score_timelines([{name: own for name, (own, _) in cases.items()}], references, True)
    soda, meteor = (
        dict(zip(found.ids, found.statistics[metric][:, 0], strict=True))
        for metric in ("SODA", "METEOR")
    )
    assert soda == pytest.approx({name: value for name, (_, value) in cases.items()})
    assert meteor["repeated"] == pytest.approx(meteor["perfect"])  # The fault that SODA mends.
    assert 0.75 < meteor["perfect"] < 1 and meteor["empty"] == 0
