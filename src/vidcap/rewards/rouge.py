"""ROUGE-L as a reward, equal to pycocoevalcap's score for one caption."""

from collections.abc import Sequence
from functools import lru_cache
from sys import intern

from vidcap.rewards.base import Reward
from vidcap.text.tokenize import ptb_tokens

BETA = 1.2  # How much more recall counts than precision.


class RougeReward(Reward):
    def score(self, caption: str, references: Sequence[str]) -> float:
        words = ptb_tokens(caption)
        others = [_words(reference) for reference in references]
        common = common_lengths(words, others)
        if not any(common):
            return 0.0
        precision = max(common) / len(words)
        recall = max(size / len(other) for size, other in zip(common, others, strict=True) if size)
        return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def common_lengths(words: Sequence[str], others: Sequence[Sequence[str]]) -> list[int]:
    """The length of the longest subsequence that `words` shares with each of `others`.

    A row of the usual table is one integer, with a 0 bit where the row steps up (Hyyrö 2004).
    """
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << place
    full = (1 << len(words)) - 1
    lengths = []
    for other in others:
        row = full
        for word in other:
            if matches := row & places.get(word, 0):
                row = (row + matches) | (row - matches)
        lengths.append(len(words) - (row & full).bit_count())
    return lengths


@lru_cache(maxsize=2**18)
def _words(reference: str) -> tuple[str, ...]:
    return tuple(map(intern, ptb_tokens(reference)))
