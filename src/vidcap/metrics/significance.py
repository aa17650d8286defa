"""Bootstrap intervals and paired tests (Koehn 2004), by resampling the videos' statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from vidcap.errors import VidcapError
from vidcap.metrics.scores import Array, Scores
from vidcap.metrics.totals import total

SAMPLES = 2000
_PERCENTILES = (2.5, 97.5)
_BLOCK = 250  # Samples multiplied at once, to bound memory.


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
    resampled = _resample(scores, sorted(scores.ids), samples, seed)
    return {metric: _interval(totals) for metric, _, totals in resampled}


def compare(a: Scores, b: Scores, samples: int = SAMPLES, seed: int = 0) -> dict[str, Comparison]:
    """Compare two systems in each metric that both have, on the videos that both captioned."""
    ids = sorted(set(a.ids) & set(b.ids))
    if a.ids and b.ids and not ids:
        raise VidcapError("The two systems share no video. Compare systems on the same split.")
    if len(ids) < 2:
        return {}
    theirs = {metric: rest for metric, *rest in _resample(b, ids, samples, seed)}
    comparisons = {}
    for metric, observed, totals in _resample(a, ids, samples, seed):
        if metric in theirs:
            difference = float(observed - theirs[metric][0])
            differences = totals - theirs[metric][1]
            # Centred, the resampled differences show what chance gives between equal systems.
            extreme = np.abs(differences - differences.mean()) >= abs(difference) - 1e-9
            p = (int(extreme.sum()) + 1) / (samples + 1)
            comparisons[metric] = Comparison(difference, *_interval(differences), p)
    return comparisons


def _resample(
    scores: Scores, ids: list[str], samples: int, seed: int
) -> Iterator[tuple[str, Array, Array]]:
    """Each metric, with its total on `ids` and on every sample of them (samples,)."""
    position = {id: index for index, id in enumerate(scores.ids)}
    tables = [table[[position[id] for id in ids]] for table in scores.statistics.values()]
    joined, draws = np.hstack(tables), _draws(len(ids), samples, seed)
    sums = np.vstack([draws[at : at + _BLOCK] @ joined for at in range(0, samples, _BLOCK)])
    parts = np.hsplit(sums, np.cumsum([table.shape[1] for table in tables[:-1]], dtype=int))
    for metric, table, part in zip(scores.statistics, tables, parts, strict=True):
        yield metric, total(metric, table.sum(axis=0), len(ids)), total(metric, part, len(ids))


@lru_cache(maxsize=2)
def _draws(videos: int, samples: int, seed: int) -> NDArray[np.uint8]:
    """How often each sample holds each video (samples, videos): the same for every system."""
    rng = np.random.default_rng(seed)
    draws = np.empty((samples, videos), np.uint8)
    for row in draws:
        row[:] = np.bincount(rng.integers(videos, size=videos), minlength=videos)
    return draws


def _interval(totals: Array) -> tuple[float, float]:
    low, high = np.percentile(totals, _PERCENTILES)
    return float(low), float(high)
