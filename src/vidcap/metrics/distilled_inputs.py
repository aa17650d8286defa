"""Pairs of sentences as tensors for the distilled classifier."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.loop.masked import Masked, move, pad
from vidcap.metrics.entailment_text import Pair, normalise, stem

MOST_WORDS = 48  # Of a sentence.
# A word is its row in the lexicon (0 if it has none), and hashes by which any word can be matched.
ROW, FORM, STEM = range(3)


@dataclass(frozen=True)
class Pairs:
    premises: Masked  # (B, P, 3)
    hypotheses: Masked  # (B, H, 3)
    support: torch.Tensor  # (B, H): the share of all the video's references that have the word

    def to(self, device: torch.device) -> "Pairs":
        return Pairs(
            self.premises.to(device), self.hypotheses.to(device), move(self.support, device)
        )


class Lexicon:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self._rows = {word: row for row, word in enumerate(words, start=1)}
        self._sentence = lru_cache(maxsize=2**16)(self._encode_sentence)

    def encode(self, pairs: Sequence[Pair], references: Sequence[Sequence[str]]) -> Pairs:
        """`references` are those of each pair's video."""
        support = []
        for (_, hypothesis), texts in zip(pairs, references, strict=True):
            counts = _stem_counts(tuple(texts))
            words = hypothesis.split()[:MOST_WORDS]
            support.append(np.array([counts[stem(word)] / len(texts) for word in words], "float32"))
        return Pairs(
            pad([self._sentence(premise) for premise, _ in pairs]),
            pad([self._sentence(hypothesis) for _, hypothesis in pairs]),
            pad(support).values,
        )

    def _encode_sentence(self, sentence: str) -> NDArray[np.int64]:
        return np.array(
            [
                (self._rows.get(word, 0), crc32(word.encode()), crc32(stem(word).encode()))
                for word in sentence.split()[:MOST_WORDS]
            ]
        )


@lru_cache(maxsize=2**13)
def _stem_counts(references: tuple[str, ...]) -> Counter[str]:
    return Counter(word for text in references for word in set(map(stem, normalise(text).split())))
