"""How much of a set of captions a captioner can express."""

from collections.abc import Iterable
from dataclasses import dataclass

from vidcap.text.vocabulary import UNKNOWN, Vocabulary


@dataclass(frozen=True)
class Coverage:
    """Counts, then shares from 0 to 1."""

    captions: int
    tokens: int
    unknown_rate: float  # Of tokens.
    with_unknown: float  # Of captions: those that hold an unknown token.
    cut: float  # Of captions: those with more than `max_length` tokens, END not counted.


def coverage(vocabulary: Vocabulary, captions: Iterable[str], max_length: int) -> Coverage:
    encoded = [vocabulary.encode(caption) for caption in captions]
    tokens = sum(map(len, encoded))
    return Coverage(
        captions=len(encoded),
        tokens=tokens,
        unknown_rate=sum(ids.count(UNKNOWN) for ids in encoded) / max(tokens, 1),
        with_unknown=sum(UNKNOWN in ids for ids in encoded) / max(len(encoded), 1),
        cut=sum(len(ids) > max_length for ids in encoded) / max(len(encoded), 1),
    )
