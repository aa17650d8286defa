"""The text that entailment classifiers see, and a cheap guess at which reference will entail."""

import re
from collections.abc import Sequence
from functools import lru_cache

from vidcap.text.tokenize import ptb_tokens

Pair = tuple[str, str]  # A premise (the reference) and a hypothesis (the caption), normalised.

# Words that a caption can add to a reference without claiming much more.
_LIGHT = re.compile(
    "an?|the|some|is|are|was|being|be|there|this|that|it|its|of|to|in|on|at|and|with|for|about|'s"
    "|his|her|their|while|video|clip|shown?|showing|person|someone|somebody|something|people"
)
_LIGHT_WEIGHT = 0.2
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|e|s)$")
_DOUBLED = re.compile(r"(\w)\1+$")


@lru_cache(maxsize=2**18)
def normalise(text: str) -> str:
    """The metrics' tokens, so that rewards and tables ask the same questions of one cache."""
    return " ".join(ptb_tokens(text))


@lru_cache(maxsize=2**16)
def stem(word: str) -> str:
    """A crude stem, which is the same for most forms of an English word."""
    return _DOUBLED.sub(r"\1", _ENDING.sub("", word))[:6]


def overlaps(hypothesis: str, premises: Sequence[str]) -> list[float]:
    """For each premise, the share of the hypothesis' words that it has, content words first."""
    weights = {
        stem(word): _LIGHT_WEIGHT if _LIGHT.fullmatch(word) else 1.0 for word in hypothesis.split()
    }
    total = sum(weights.values())
    return [
        sum(weight for word, weight in weights.items() if word in stems) / total
        for stems in (set(map(stem, premise.split())) for premise in premises)
    ]


def likeliest_first(caption: str, references: Sequence[str]) -> list[Pair]:
    """The distinct pairs that decide a caption's verdict. An empty caption has none."""
    hypothesis = normalise(caption)
    if not hypothesis:
        return []
    premises = sorted(set(map(normalise, references)) - {""})
    overlap = dict(zip(premises, overlaps(hypothesis, premises), strict=True))
    premises.sort(key=lambda premise: (-overlap[premise], len(premise)))
    return [(premise, hypothesis) for premise in premises]
