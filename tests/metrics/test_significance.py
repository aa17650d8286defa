from dataclasses import astuple
from itertools import product

import numpy as np
import pytest

from vidcap.errors import VidcapError
from vidcap.metrics.scores import Scores
from vidcap.metrics.significance import compare, intervals
from vidcap.metrics.totals import total


def simulate(rng, ease):
    """A system's statistics on videos where each word is right with probability `ease`."""
    videos = len(ease)
    length, reference = rng.integers(6, 12, (2, videos))
    guessed = length[:, None] - np.arange(4)
    correct = rng.binomial(guessed, ease[:, None] ** np.arange(1, 5))
    matched = np.minimum(correct[:, 0], reference)
    meteor = np.zeros((videos, 23))
    meteor[:, [0, 1]] = np.c_[length, reference]
    meteor[:, [4, 5, 21, 22]] = matched[:, None]
    meteor[:, 20] = rng.binomial(matched, 0.5)
    cider = rng.exponential(ease)[:, None]  # Skewed, as real scores are.
    statistics = {
        "BLEU-4": np.c_[length, reference, guessed, correct].astype(float),
        "METEOR": meteor,
        "ROUGE-L": (correct[:, 0] / length)[:, None],
        "CIDEr-D": cider,
        "CIDEnt": cider - 0.45 * (rng.random((videos, 1)) > ease[:, None]),
    }
    return scores_of([f"v{index}" for index in range(videos)], statistics)


def scores_of(ids, statistics):
    totals = {name: float(total(name, rows.sum(0), len(ids))) for name, rows in statistics.items()}
    return Scores(tuple(ids), ("",) * len(ids), totals, statistics)


def part(scores, rows):
    ids = [scores.ids[row] for row in rows]
    return scores_of(ids, {name: table[rows] for name, table in scores.statistics.items()})


def test_equal_systems_are_called_different_one_time_in_twenty():
    rng = np.random.default_rng(0)
    alarms = []
    for trial in range(1000):
        ease = rng.uniform(0.2, 0.9, 140)
        found = compare(simulate(rng, ease), simulate(rng, ease), samples=400, seed=trial // 50)
        alarms.append([each.p <= 0.05 for each in found.values()])
    rates = np.mean(alarms, axis=0)
    print(dict(zip(found, rates.tolist(), strict=True)))
    assert rates == pytest.approx([0.05] * 5, abs=0.025)


def test_intervals_cover_the_true_score_nineteen_times_in_twenty():
    rng = np.random.default_rng(1)
    truth = simulate(rng, rng.uniform(0.2, 0.9, 200_000)).totals
    covered = []
    for trial in range(1000):
        found = intervals(simulate(rng, rng.uniform(0.2, 0.9, 140)), samples=400, seed=trial // 50)
        covered.append([low <= truth[name] <= high for name, (low, high) in found.items()])
    rates = np.mean(covered, axis=0)
    print(dict(zip(found, rates.tolist(), strict=True)))
    assert rates == pytest.approx([0.95] * 5, abs=0.03)


def test_pairing_finds_a_difference_that_the_intervals_hide():
    rng = np.random.default_rng(2)
    ids, values = [f"v{index}" for index in range(200)], rng.exponential(0.5, (200, 1))
    worse = scores_of(ids, {"CIDEr-D": values})
    better = scores_of(ids, {"CIDEr-D": values + rng.normal(0.02, 0.02, (200, 1))})
    assert intervals(better)["CIDEr-D"][0] < worse.totals["CIDEr-D"]
    found = compare(better, part(worse, rng.permutation(200)))["CIDEr-D"]
    assert found.difference == pytest.approx(better.totals["CIDEr-D"] - worse.totals["CIDEr-D"])
    assert 0 < found.low < found.difference < found.high
    assert found.p == 1 / 2001


def test_systems_are_compared_on_the_videos_and_metrics_that_they_share():
    scores = simulate(np.random.default_rng(3), np.full(30, 0.6))
    fewer = part(scores, range(20))
    del fewer.statistics["METEOR"]
    found = {metric: astuple(each) for metric, each in compare(scores, fewer).items()}
    assert found == dict.fromkeys(fewer.statistics, pytest.approx((0, 0, 0, 1), abs=1e-9))
    with pytest.raises(VidcapError, match="share no video"):
        compare(fewer, part(scores, range(20, 30)))


def test_results_follow_the_seed_and_need_two_videos():
    scores = simulate(np.random.default_rng(4), np.full(30, 0.6))
    other = intervals(scores, seed=1)
    assert intervals(scores) == intervals(part(scores, range(29, -1, -1))) != other
    assert intervals(Scores()) == intervals(part(scores, [0])) == compare(Scores(), Scores()) == {}


def cider_of(values):
    return scores_of([f"v{at}" for at in range(len(values))], {"CIDEr-D": np.c_[values]})


@pytest.mark.parametrize("videos", [2, 4, 6, 11])
@pytest.mark.parametrize("ties", [0, 100])
def test_winning_on_every_video_is_as_likely_as_a_coin_always_landing_one_way(videos, ties):
    better = cider_of(np.r_[np.linspace(2, 3, videos), np.ones(ties)])
    worse = cider_of(np.ones(videos + ties))
    assert compare(better, worse)["CIDEr-D"].p == 2 / 2**videos
    assert compare(worse, better)["CIDEr-D"].p == 2 / 2**videos


def p_by_definition(a, b, metric):
    gaps = []
    for swap in product([False, True], repeat=a.videos):
        both = a.statistics[metric], b.statistics[metric]
        ours, theirs = (np.where(np.c_[list(swap)], y, x).sum(0) for x, y in (both, both[::-1]))
        gaps.append(abs(total(metric, ours, a.videos) - total(metric, theirs, a.videos)))
    return np.mean(np.array(gaps) >= gaps[0] - 1e-9)


def test_p_is_the_share_of_all_swaps_that_give_as_large_a_gap():
    rng = np.random.default_rng(5)
    a, b = simulate(rng, np.full(9, 0.7)), simulate(rng, np.full(9, 0.55))
    exact = {metric: p_by_definition(a, b, metric) for metric in a.statistics}
    assert {metric: each.p for metric, each in compare(a, b).items()} == exact
    sampled = [compare(a, b, samples=200, seed=seed) for seed in range(50)]
    for metric, p in exact.items():
        assert np.mean([each[metric].p for each in sampled]) == pytest.approx(p, abs=0.02)


@pytest.mark.parametrize("videos", [3, 8, 15])
def test_equal_systems_are_seldom_called_different_on_few_videos(videos):
    rng = np.random.default_rng(6)
    trials = rng.exponential(size=(1000, 2, videos))
    found = [compare(cider_of(a), cider_of(b), samples=200)["CIDEr-D"].p for a, b in trials]
    assert np.mean(np.array(found) <= 0.05) < 0.065
