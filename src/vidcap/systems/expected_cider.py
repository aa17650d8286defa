"""Expected CIDEr-D under a weighted mixture of the training videos' references.

CIDEr-D is a mean over references of terms that depend only on an n-gram, on how often it occurs
and on the two lengths. So any mixture of references collapses into one table, and a candidate
costs a few look-ups however many references there are.
"""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from vidcap.metrics.cider import SCALE, SIGMA, CiderD
from vidcap.metrics.cider_ngrams import (
    ORDERS,
    Counts,
    Floats,
    Integers,
    Sentence,
    pack,
    ranges,
    unpack,
)

Expectation = Callable[[Sequence[Sentence]], Floats]
CHUNK = 4096  # Candidates that are scored together.


class ExpectedCider(CiderD):
    """Document frequencies come from `videos`, each of which is a set of references.

    An n-gram that few videos have recurs less often than their captions suggest. With a
    `discount`, one that n videos have counts n / (n + discount).
    """

    def __init__(self, videos: Sequence[Sequence[Sentence]], discount: float = 0) -> None:
        super().__init__({}, {str(index): each for index, each in enumerate(videos)})
        counts = self._ngrams.count(list(chain.from_iterable(videos)))
        entry, terms = _terms(counts)
        sentence = counts.sentence[entry]
        sizes = np.array([len(each) for each in videos])
        video = np.repeat(np.arange(len(videos)), sizes)[sentence]
        values = (counts.count * self._unit_idf(counts))[entry] / sizes[video]
        frequency = len(videos) / np.exp(self._idf[counts.gram[entry]])
        values *= frequency / (frequency + discount)

        # The table has a row for each term and a column for each length. Few cells are in use.
        self._terms, row = np.unique(terms, return_inverse=True)
        cells, cell = np.unique(pack(row, counts.lengths[sentence]), return_inverse=True)
        self._videos_cells = csr_array((values, (video, cell)), (len(videos), len(cells)))
        rows, self._cell_lengths = unpack(cells)
        self._row_starts = np.searchsorted(rows, np.arange(len(self._terms) + 1))

    def under(self, videos: Integers, weights: Floats) -> Expectation:
        """The function that gives each candidate's  sum of weight * CIDEr-D against the video."""
        table = SCALE / ORDERS * (weights @ self._videos_cells[videos])  # (cells,)

        def expected(candidates: Sequence[Sentence]) -> Floats:
            starts = range(0, len(candidates), CHUNK)
            chunks = [self._look_up(table, candidates[first : first + CHUNK]) for first in starts]
            return np.concatenate([np.empty(0), *chunks])

        return expected

    def _look_up(self, table: Floats, candidates: Sequence[Sentence]) -> Floats:
        counts = self._ngrams.count(candidates)
        entry, terms = _terms(counts)
        used, term = np.unique(terms, return_inverse=True)
        first, last = self._row_starts[np.searchsorted(self._terms, [used, used + 1])]
        row, cell = ranges(first, last - first)
        theirs = np.arange(self._cell_lengths[cell].max(initial=0) + 1)
        by_length = np.zeros((len(used), len(theirs)))
        by_length[row, self._cell_lengths[cell]] = table[cell]

        ours, length = np.unique(counts.lengths, return_inverse=True)
        worth = by_length @ np.exp((theirs[:, None] - ours) ** 2 / (-2 * SIGMA**2))  # (used, ours)
        sentence = counts.sentence[entry]
        values = self._unit_idf(counts)[entry] * worth[term, length[sentence]]
        return np.bincount(sentence, values, len(candidates)).astype(np.float64)


def _terms(counts: Counts) -> tuple[Integers, Integers]:
    """An n-gram's first, second ... occurrence, so that a clipped count is a number of matches."""
    entry, occurrence = ranges(np.zeros_like(counts.count), counts.count)
    return entry, pack(counts.gram[entry], occurrence)
