"""CIDEr-D (Vedantam et al. 2015), equal to pycocoevalcap's, with references prepared once.

For a candidate c and a reference r, with tf-idf vectors g over the n-grams of each order n:

    CIDEr-D = 10 * mean over r and n of  exp(-(l_c - l_r)^2 / 2 sigma^2)
                                         * min(g_c, g_r) . g_r / (|g_c| |g_r|)

Both vectors share their idf, so an n-gram adds  min(tf_c, tf_r) * (idf / |g_c|) * (g_r / |g_r|).
"""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from vidcap.errors import VidcapError
from vidcap.metrics.cider_ngrams import (
    ORDERS,
    Counts,
    Floats,
    Integers,
    Ngrams,
    Sentence,
    pack,
    ranges,
    unpack,
)

SIGMA = 6.0
SCALE = 10.0


class CiderD:
    """Scores tokenised captions on the raw scale, where a reported 44.6 is 0.446.

    Document frequencies and the document count come from `corpus`, or else from `references`;
    never from the candidates that are scored together.
    """

    def __init__(
        self,
        references: Mapping[str, Sequence[Sentence]],
        corpus: Mapping[str, Sequence[Sentence]] | None = None,
    ) -> None:
        documents = references if corpus is None else corpus
        if not documents:
            raise VidcapError("CIDEr-D needs references, and no video has any. Add captions.")
        sets = [*references.values(), *(() if corpus is None else corpus.values())]
        self._videos = {id: index for index, id in enumerate(references) if references[id]}
        self._sizes = np.array([len(sentences) for sentences in sets], np.int64)
        self._ngrams, counts = Ngrams.learn(list(chain.from_iterable(sets)))
        video = np.repeat(np.arange(len(sets)), self._sizes)[counts.sentence]
        keys = pack(video, counts.gram)
        order = np.argsort(keys, kind="stable")
        keys, video = keys[order], video[order]

        once = (np.diff(keys, prepend=-1) != 0) & (video >= len(sets) - len(documents))
        # The last entry stands for every n-gram that no document has.
        self._frequency = np.append(np.bincount(unpack(keys[once])[1]), 0).astype(np.int32)
        self._documents = len(documents)

        # An inverted index, from a video and an n-gram to the references that have it.
        scored = video < len(references)
        order = order[scored]
        self._keys = keys[scored]
        self._counts = counts.count[order].astype(np.int32)
        self._weights = (counts.count * self._unit_idf(counts))[order]
        self._lengths = counts.lengths[counts.sentence[order]].astype(np.int32)

    def score(self, ids: Sequence[str], candidates: Sequence[Sentence]) -> Floats:
        """Each candidate against the references of its own video."""
        if len(ids) != len(candidates):
            raise ValueError(f"{len(ids)} ids for {len(candidates)} candidates")
        try:
            videos = np.array([self._videos[id] for id in ids], np.int64)
        except KeyError as error:
            raise VidcapError(f"The video {error} has no references to score against.") from None
        counts = self._ngrams.count(candidates)
        keys = pack(videos[counts.sentence], counts.gram)
        first, last = np.searchsorted(self._keys, np.stack([keys, keys + 1], axis=1)).T
        ours, theirs = ranges(first, last - first)  # (matches,)
        candidate = counts.sentence[ours]
        terms = (
            np.minimum(counts.count[ours], self._counts[theirs])
            * self._unit_idf(counts)[ours]
            * self._weights[theirs]
            * _length_penalty(counts.lengths[candidate] - self._lengths[theirs])
        )
        totals = np.bincount(candidate, terms, len(candidates))
        return SCALE / ORDERS * totals / self._sizes[videos]

    def matrix(self, candidates: Sequence[Sentence], sets: Sequence[Sequence[Sentence]]) -> Floats:
        """Every candidate against every set of references, which may be any sentences."""
        from scipy.sparse import csr_array

        counts = self._ngrams.count([*candidates, *chain.from_iterable(sets)])
        # min(a, b) is the number of levels that both reach, so one column for each level of
        # each n-gram makes the clipped product an ordinary one.
        entry, level = ranges(np.zeros_like(counts.count), counts.count)
        row, value = counts.sentence[entry], self._unit_idf(counts)[entry]
        value *= np.where(row < len(candidates), 1, counts.count[entry])
        columns, column = np.unique(pack(counts.gram[entry], level), return_inverse=True)
        vectors = csr_array((value, (row, column)), (len(counts.lengths), len(columns)))
        ours, theirs = vectors[: len(candidates)], vectors[len(candidates) :].T.tocsr()
        our_lengths, their_lengths = np.split(counts.lengths, [len(candidates)])

        sizes = np.array([len(sentences) for sentences in sets], np.int64)
        owner, reference = ranges(np.cumsum(sizes) - sizes, sizes)
        scores = np.zeros((len(candidates), len(sets)))
        # For candidates of one length, a whole set collapses into one vector.
        for length in np.unique(our_lengths):
            rows = np.flatnonzero(our_lengths == length)
            block = ours[rows]
            used = np.unique(block.indices)
            share = SCALE / ORDERS * _length_penalty(length - their_lengths) / sizes[owner]
            mean = csr_array((share, (reference, owner)), (len(owner), len(sets)))
            scores[rows] = (block[:, used] @ (theirs[used] @ mean)).toarray()
        return scores  # (candidates, sets)

    def pairwise(self, candidates: Sequence[Sentence], references: Sequence[Sentence]) -> Floats:
        """Every candidate against every single reference. A set's score is the mean of these."""
        return self.matrix(candidates, [[reference] for reference in references])

    def _unit_idf(self, counts: Counts) -> Floats:
        """idf / |g| for each entry, where g is its sentence's vector of its order."""
        frequency = self._frequency.take(counts.gram, mode="clip")
        idf: Floats = np.log(self._documents / np.maximum(frequency, 1))
        vector = counts.sentence * ORDERS + counts.gram % ORDERS
        norms = np.sqrt(np.bincount(vector, (counts.count * idf) ** 2))
        idf /= np.where(norms > 0, norms, 1)[vector]
        return idf


def _length_penalty(difference: Integers) -> Floats:
    return np.exp(difference**2 / (-2 * SIGMA**2))
