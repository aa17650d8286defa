"""Sentences as arrays of n-gram counts."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

ORDERS = 4
Sentence = Sequence[str]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]


def pack(high: Integers, low: Integers) -> Integers:
    """Two numbers as one key, which sorts by `high` and then by `low`."""
    return high << 32 | low


def unpack(keys: Integers) -> tuple[Integers, Integers]:
    return keys >> 32, keys & 0xFFFFFFFF


def distinct(keys: Integers) -> Integers:
    """As np.unique, but by sorting, where that builds a hash table of every key."""
    keys, first = np.sort(keys), np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    return keys[first]


def ranges(starts: Integers, sizes: Integers) -> tuple[Integers, Integers]:
    """Every member of every range(start, start + size), after the index of its range."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(sizes) + sizes)[owner]


@dataclass(frozen=True)
class Counts:
    """One entry for each distinct n-gram of each sentence, sorted by sentence."""

    sentence: Integers  # (entries,)
    gram: Integers  # (entries,) an id; `gram % ORDERS` is n - 1
    count: Integers  # (entries,)
    lengths: Integers  # (sentences,) in words


class Ngrams:
    """Numbers n-grams as a trie does: each is the id of its first n - 1 words, and its last."""

    def __init__(self) -> None:
        self._words: dict[str, int] = {}
        self._tables = [np.empty(0, np.int64)] * ORDERS  # Sorted keys; an id is a place in one.

    @classmethod
    def learn(cls, sentences: Sequence[Sentence]) -> tuple["Ngrams", Counts]:
        """Give lasting ids to the n-grams of `sentences`, and count them."""
        ngrams = cls()
        counts, ngrams._words, ngrams._tables = ngrams._number(sentences)
        return ngrams, counts

    def count(self, sentences: Sequence[Sentence]) -> Counts:
        """N-grams that were not learned get further ids, which hold for this call only."""
        return self._number(sentences)[0]

    def _number(
        self, sentences: Sequence[Sentence]
    ) -> tuple[Counts, dict[str, int], list[Integers]]:
        text = list(chain.from_iterable(sentences))
        new_words: dict[str, int] = {}
        ids = dict.fromkeys(text, 0)
        for word in ids:
            ids[word] = self._words.get(word, -1)
            if ids[word] < 0:
                ids[word] = new_words[word] = len(self._words) + len(new_words)
        words = np.fromiter(map(ids.__getitem__, text), np.int64, len(text))
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        sentence, position = ranges(np.zeros_like(lengths), lengths)
        room = lengths[sentence] - position  # Words from here to the sentence's end.

        start, prefix = np.arange(len(words)), np.zeros_like(words)
        entries, new_tables = [], []
        for order, table in enumerate(self._tables):
            fits = room[start] > order
            start = start[fits]
            keys, inverse = np.unique(pack(prefix[fits], words[start + order]), return_inverse=True)
            place = np.searchsorted(table, keys)
            new = table.take(place, mode="clip") != keys if len(table) else place == 0
            place[new] = len(table) + np.arange(np.count_nonzero(new))
            prefix = place[inverse]
            new_tables.append(keys[new])
            entries.append(pack(sentence[start], prefix * ORDERS + order))
        return _counted(np.concatenate(entries), lengths), new_words, new_tables


class Numbered:
    """Millions of sentences, read once and kept as the ids of their n-grams: 16 bytes a word."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        ids, text, lengths = defaultdict[str, int](count().__next__), array("i"), array("q")
        for sentence in sentences:
            text.extend(map(ids.__getitem__, sentence))
            lengths.append(len(sentence))
        words, self.lengths = np.asarray(text), np.asarray(lengths)
        self._ends = np.cumsum(self.lengths)
        self._grams = np.full((ORDERS, len(words)), -1, np.int32)  # By where each starts.
        self.ngrams = Ngrams()
        self.ngrams._words = dict(ids)
        fits, prefix = np.ones(len(words), bool), np.zeros_like(words)
        for order in range(ORDERS):
            keys = pack(prefix[fits].astype(np.int64), np.roll(words, -order)[fits])
            table = self.ngrams._tables[order] = distinct(keys)
            # np.unique's inverse would take twice the memory.
            self._grams[order, fits] = np.searchsorted(table, keys)
            prefix = self._grams[order]
            fits[self._ends[self.lengths > order] - order - 1] = False
        self.id_limit = ORDERS * max(map(len, self.ngrams._tables))

    def counts(self, rows: Integers) -> Counts:
        """Of the sentences at these places."""
        lengths = self.lengths[rows]
        sentence, position = ranges(self._ends[rows] - lengths, lengths)
        grams = self._grams[:, position].astype(np.int64) * ORDERS + np.arange(ORDERS)[:, None]
        return _counted(pack(sentence, grams)[grams >= 0], lengths)


def _counted(entries: Integers, lengths: Integers) -> Counts:
    keys, times = np.unique(entries, return_counts=True)
    return Counts(*unpack(keys), times, lengths)
