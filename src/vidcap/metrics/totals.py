"""Each metric's total from its statistics, summed over videos.

BLEU, METEOR and ClaimF1 are not means of sentence scores, but each is a function of sums. The
functions take any leading dimensions, so that a bootstrap scores all its samples at once.
"""

import numpy as np

from vidcap.metrics.scores import Array

METEOR_WIDTH = 23
# METEOR 1.5's English parameters (Denkowski and Lavie 2014).
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # Exact, stem, synonym, paraphrase.
# Its counts come in pairs of caption and reference, but for the chunks.
_LENGTHS, _FUNCTION_WORDS, _MATCHES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED_WORDS = 20, slice(21, 23)


def total(metric: str, sums: Array, videos: int) -> Array:
    """The score, x100, of `videos` videos whose statistics add up to `sums` (..., width)."""
    if sums.shape[-1] == 1:  # Each video has a score of its own.
        return 100 * sums[..., 0] / videos
    if metric == "BLEU-4":
        return 100 * bleu(sums)
    if metric == "METEOR":
        return 100 * meteor(sums)
    if metric == "ClaimF1":  # The harmonic mean of the totals of Supported and Covered.
        return 100 * _ratio(2 * sums.prod(axis=-1), sums.sum(axis=-1)) / videos
    return 100 * sums[..., 0] / videos


def bleu(sums: Array) -> Array:
    """From the length, the closest reference's, and the 1- to 4-grams guessed and correct."""
    length, reference, guessed, correct = np.split(sums, [1, 2, 6], axis=-1)
    tiny, small = 1e-15, 1e-9  # As in pycocoevalcap.
    precision = np.prod((correct + tiny) / (guessed + small), axis=-1) ** (1 / 4)
    brevity = np.exp(np.minimum(0, 1 - (reference + small) / (length + tiny)))
    return np.asarray(precision * brevity[..., 0])


def meteor(sums: Array) -> Array:
    function_words = sums[..., _FUNCTION_WORDS]  # (..., 2)
    lengths = _DELTA * (sums[..., _LENGTHS] - function_words) + (1 - _DELTA) * function_words
    matches = _MATCHER_WEIGHTS @ sums[..., _MATCHES].reshape(*sums.shape[:-1], 4, 4)  # (..., 4)
    matched = _DELTA * matches[..., :2] + (1 - _DELTA) * matches[..., 2:]  # Content, function.
    precision, recall = np.moveaxis(_ratio(matched, lengths), -1, 0)
    f_mean = _ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = _ratio(sums[..., _CHUNKS], sums[..., _MATCHED_WORDS].mean(axis=-1))
    return np.asarray(f_mean * (1 - _GAMMA * fragmentation**_BETA))


def summable_meteor(counts: Array) -> Array:
    """METEOR does not count the one chunk of a caption that matches a reference whole."""
    whole = (counts[:, _MATCHED_WORDS] == counts[:, _LENGTHS]).all(axis=1)
    counts = counts.copy()
    counts[whole & (counts[:, _CHUNKS] == 1), _CHUNKS] = 0
    return counts


def _ratio(above: Array, below: Array) -> Array:
    return np.asarray(above / np.where(below > 0, below, np.inf))
