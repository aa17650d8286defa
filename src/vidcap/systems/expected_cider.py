"""Expected CIDEr-D under a weighted mixture of the training videos' references.

CIDEr-D is a mean over references of terms that depend only on an n-gram, on how often it occurs
and on the two lengths. So any mixture of references collapses into one table, and a candidate
costs a few look-ups however many references there are.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vidcap.metrics.cider import SCALE, SIGMA, CiderD
from vidcap.metrics.cider_ngrams import (
    ORDERS,
    Counts,
    Floats,
    Integers,
    Numbered,
    Sentence,
    distinct,
    pack,
    ranges,
    unpack,
)

Expectation = Callable[[Sequence[Sentence]], Floats]
CHUNK = 4096  # Candidates that are scored together.
BLOCK = 32_768  # References that are counted together.
_LENGTHS = 2**16  # A cell's key is its term's, plus a length under this.


class SparseMatrix(NamedTuple):
    """It has a row for each term and a column for each length. Few cells are in use."""

    cells: Integers  # Sorted keys.
    values: Floats


class ExpectedCider(CiderD):
    """Document frequencies come from `videos`, each of which is a set of references.

    An n-gram that few videos have recurs less often than their captions suggest. With a
    `discount`, one that n videos have counts n / (n + discount).
    """

    def __init__(self, videos: Iterable[Sequence[Sentence]], discount: float = 0) -> None:
        sizes = []

        def sentences() -> Iterator[Sentence]:
            for each in videos:
                sizes.append(len(each))
                yield from each

        # CiderD's own index, of every reference, would take gigabytes.
        self._sentences = Numbered(sentences())
        self._ngrams, self._discount = self._sentences.ngrams, discount
        self._sizes, self._documents = np.array(sizes), len(sizes)
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._frequency = np.zeros(self._sentences.id_limit + 1, np.int32)
        for some in np.array_split(np.arange(len(sizes)), sum(sizes) // BLOCK + 1):
            video, rows = ranges(self._starts[some], self._sizes[some])
            counts = self._sentences.counts(rows)
            once, _ = unpack(distinct(pack(counts.gram, video[counts.sentence])))
            grams, found = np.unique(once, return_counts=True)
            self._frequency[grams] += found
        # A small training split is the whole of every video's neighbours.
        self._entries = lru_cache(maxsize=1)(self._count)

    def under(self, videos: Integers, weights: Floats) -> Expectation:
        """The function that gives each candidate's  sum of weight * CIDEr-D against the video."""
        video, rows = ranges(self._starts[videos], self._sizes[videos])
        shares = SCALE / ORDERS * weights[video] / self._sizes[videos][video]
        order = np.lexsort((rows, self._sentences.lengths[rows]))  # So that blocks share few cells.
        tables = []
        for block in np.array_split(order, len(order) // BLOCK + 1):
            cells, cell, sentence, values = self._entries(rows[block].tobytes())
            sums = np.bincount(cell, values * shares[block][sentence])
            tables.append(SparseMatrix(cells, np.asarray(sums, np.float64)))

        def expected(candidates: Sequence[Sentence]) -> Floats:
            starts = range(0, len(candidates), CHUNK)
            chunks = [self._look_up(tables, candidates[first : first + CHUNK]) for first in starts]
            return np.concatenate([np.empty(0), *chunks])

        return expected

    def _count(self, rows: bytes) -> tuple[Integers, Integers, Integers, Floats]:
        """These references' cells; and the cell, reference and value of each of their terms."""
        counts = self._sentences.counts(np.frombuffer(rows, np.int64))
        frequency = self._frequency[counts.gram]
        values = counts.count * self._unit_idf(counts) * (frequency / (frequency + self._discount))
        entry, terms = _terms(counts)
        sentence = counts.sentence[entry]
        cells, cell = np.unique(terms + counts.lengths[sentence], return_inverse=True)
        return cells, cell, sentence, values[entry]

    def _look_up(self, tables: Sequence[SparseMatrix], candidates: Sequence[Sentence]) -> Floats:
        counts = self._ngrams.count(candidates)
        entry, terms = _terms(counts)
        used, term = np.unique(terms, return_inverse=True)
        found = []
        for cells, values in tables:
            first, last = np.searchsorted(cells, [used, used + _LENGTHS])
            row, cell = ranges(first, last - first)
            found.append((row, cells[cell] % _LENGTHS, values[cell]))
        row, column, value = map(np.concatenate, zip(*found, strict=True))
        theirs = np.arange(column.max(initial=0) + 1)
        by_length = np.bincount(row * len(theirs) + column, value, len(used) * len(theirs))

        ours, length = np.unique(counts.lengths, return_inverse=True)
        penalties = np.exp((theirs[:, None] - ours) ** 2 / (-2 * SIGMA**2))
        worth = by_length.reshape(len(used), len(theirs)) @ penalties  # (used, ours)
        sentence = counts.sentence[entry]
        scores = self._unit_idf(counts)[entry] * worth[term, length[sentence]]
        return np.bincount(sentence, scores, len(candidates)).astype(np.float64)


def _terms(counts: Counts) -> tuple[Integers, Integers]:
    """An n-gram's first, second ... occurrence, so that a clipped count is a number of matches."""
    entry, occurrence = ranges(np.zeros_like(counts.count), counts.count)
    return entry, pack(counts.gram[entry], occurrence * _LENGTHS)
