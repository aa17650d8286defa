"""Bootstrap intervals (Koehn 2004) and paired permutation tests (Riezler and Maxwell 2005).

Both work on each video's statistics, so that a corpus metric is computed anew for every sample.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from vidcap.errors import VidcapError
from vidcap.metrics.scores import Array, Scores
from vidcap.metrics.totals import total

SAMPLES = 2000
_PERCENTILES = (2.5, 97.5)
_BLOCK = 250  # Samples multiplied at once, to bound memory.
_ROUNDING = 1e-9  # Differences closer than this are equal.

Statistics = dict[str, Array]  # (videos, width) for each metric.
Weights = NDArray[np.uint8]  # (samples, videos)


@dataclass(frozen=True)
class Comparison:
    """The first system less the second, x100, with a 95% interval and a two-sided p."""

    difference: float
    low: float
    high: float
    p: float


def intervals(
    scores: Scores, samples: int = SAMPLES, seed: int = 0
) -> dict[str, tuple[float, float]]:
    """A 95% interval for each metric that was computed. One video gives none."""
    if scores.videos < 2:
        return {}
    sums = _sums(_draws(scores.videos, samples, seed), _rows(scores, sorted(scores.ids)))
    return {metric: _interval(total(metric, each, scores.videos)) for metric, each in sums.items()}


def compare(a: Scores, b: Scores, samples: int = SAMPLES, seed: int = 0) -> dict[str, Comparison]:
    """Compare two systems in each metric that both have, on the videos that both captioned."""
    ids = sorted(set(a.ids) & set(b.ids))
    if a.ids and b.ids and not ids:
        raise VidcapError("The two systems share no video. Compare systems on the same split.")
    if (videos := len(ids)) < 2:
        return {}
    ours, theirs = _rows(a, ids), _rows(b, ids)
    changes = {metric: theirs[metric] - rows for metric, rows in ours.items() if metric in theirs}
    draws = _draws(videos, samples, seed)
    our_draws, their_draws = _sums(draws, ours), _sums(draws, theirs)
    swapped = _sums(_swaps(videos, samples, seed), changes)
    comparisons = {}
    for metric, change in changes.items():
        our_sum, their_sum = ours[metric].sum(axis=0), theirs[metric].sum(axis=0)
        observed = float(_gap(metric, our_sum, their_sum, videos))
        moved = _every_swap(change, samples)
        moved = swapped[metric] if moved is None else moved
        # Between equal systems, each way to swap their captions is as likely as the one observed.
        by_chance = _gap(metric, our_sum + moved, their_sum - moved, videos)
        p = float(np.mean(np.abs(by_chance) >= abs(observed) - _ROUNDING))
        interval = _interval(_gap(metric, our_draws[metric], their_draws[metric], videos))
        comparisons[metric] = Comparison(observed, *interval, p)
    return comparisons


def _gap(metric: str, ours: Array, theirs: Array, videos: int) -> Array:
    return total(metric, ours, videos) - total(metric, theirs, videos)


def _rows(scores: Scores, ids: list[str]) -> Statistics:
    position = {id: index for index, id in enumerate(scores.ids)}
    order = [position[id] for id in ids]
    return {metric: rows[order] for metric, rows in scores.statistics.items()}


def _sums(weights: Weights, statistics: Statistics) -> Statistics:
    """Each metric's statistics, summed over the videos with each sample's weights."""
    if not statistics:
        return {}
    joined = np.hstack(list(statistics.values()))
    sums = np.vstack([weights[at : at + _BLOCK] @ joined for at in range(0, len(weights), _BLOCK)])
    ends = np.cumsum([rows.shape[1] for rows in statistics.values()])
    return dict(zip(statistics, np.hsplit(sums, ends[:-1]), strict=True))


@lru_cache(maxsize=2)
def _draws(videos: int, samples: int, seed: int) -> Weights:
    """How often each bootstrap sample holds each video: the same for every system."""
    rng = np.random.default_rng(seed)
    draws = np.empty((samples, videos), np.uint8)
    for row in draws:
        row[:] = np.bincount(rng.integers(videos, size=videos), minlength=videos)
    return draws


@lru_cache(maxsize=2)
def _swaps(videos: int, samples: int, seed: int) -> Weights:
    """Random videos to swap, after the observed choice of none, without which p is too small."""
    swaps = np.random.default_rng(seed).integers(2, size=(samples + 1, videos), dtype=np.uint8)
    swaps[0] = 0
    return swaps


def _every_swap(change: Array, most: int) -> Array | None:
    """What each choice of videos to swap moves (choices, width), unless there are over `most`.

    Swapping a tie moves nothing. One video stays, as the opposite choice only turns the gap's sign.
    """
    free = change[change.any(axis=1)][1:]
    if 2 ** len(free) > most:
        return None
    return np.asarray(np.array(list(product((0.0, 1.0), repeat=len(free)))) @ free)


def _interval(totals: Array) -> tuple[float, float]:
    low, high = np.percentile(totals, _PERCENTILES)
    return float(low), float(high)
