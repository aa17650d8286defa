"""A quick check that captions are English, by their script and their function words."""

import re
from collections.abc import Sequence

_SAMPLE, _TOLERATED_SHARE = 2_000, 0.05
FUNCTION_WORDS = frozenset(
    """
    a an the is are was and of in on at to with from for by into his her their its it he she
    they some someone while up down out over this that there
    """.split()  # noqa: SIM905
)
# Of German, Dutch, Nordic, Romance and a few other languages; none is a usual English word.
_FOREIGN = frozenset(
    """
    der das ein eine einen einem einer und ist mit auf im een het op en er och og ett på
    le la les un une des du est et dans sur avec el los las una unos está con y de del que
    um uma em com na os il di è che della sul o și się w z jest je se bir ve seorang sedang
    yang
    """.split()  # noqa: SIM905
)


def is_english(captions: Sequence[str]) -> bool:
    """For the most part."""
    return _foreign(captions)[0] <= 0.5


def language_warnings(captions: Sequence[str]) -> list[str]:
    share, foreign = _foreign(captions)
    if share <= _TOLERATED_SHARE:
        return []
    return [
        f"About {share:.0%} of the captions seem not to be English, such as "
        f'"{foreign[0][:80]}". METEOR, the entailment model and the taggers know only English.'
        + " So bundles get no confidence, and `best` no grounding."
        * (not is_english(captions))
    ]


def _foreign(captions: Sequence[str]) -> tuple[float, list[str]]:
    """Their share of an even sample, and they themselves."""
    sample = captions[:: len(captions) // _SAMPLE + 1]
    words = {caption: re.findall(r"[^\W\d_]+", caption.lower()) for caption in sample}
    foreign = [caption for caption in sample if _is_foreign(words[caption])]
    # Any other language shows by sentences that nearly never have an English function word.
    sentences = [caption for caption in sample if len(words[caption]) >= 4]
    bare = [caption for caption in sentences if FUNCTION_WORDS.isdisjoint(words[caption])]
    if len(bare) > max(0.8 * len(sentences), len(foreign), 4):
        foreign = bare
    return len(foreign) / max(len(sample), 1), foreign


def _is_foreign(words: list[str]) -> bool:
    letters = "".join(words)
    if not letters.isascii() and sum(letter > "\u024f" for letter in letters) > len(letters) / 2:
        return True
    balance = sum((word in _FOREIGN) - (word in FUNCTION_WORDS) for word in words)
    return len(words) > 2 and balance > 0
