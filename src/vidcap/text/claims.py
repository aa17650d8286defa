"""An English text's claims: its sentences, cut where a second statement starts, and their order.

Sentence splitters on PyPI wait for a capital letter, which many captions lack, and a parser takes
longer than judging the claims does.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

LONGEST_CLAIM = 32  # Words. A text with no punctuation is cut into equal parts no longer than this.
SHORTEST_CLAUSE = 3

WORD = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)*")
_SENTENCE_END = re.compile(
    r"(?<!\b(?:mr|ms|dr|st|vs|oz|lb))(?<!\bmrs)(?<!\b[a-z]\.[a-z])[.!?]+[\"')\]\u201d]*(?!\S)"
    r"|;|\n\s*\n|\n(?=\s*(?:[-*\u2022]|\d+[.)])\s)",
    re.IGNORECASE,
)
_SUBJECT = r"(?:he|she|they|it|we|someone|others|people|there|an?|the|another|his|her|their)\b"
_JOINT = re.compile(
    rf"""(?:,\s*(?:and\s+|but\s+)?|\s(?:and|but)\s+)(?P<then>then|afterwards?|after\s+(?:that|which))\b
    | (?P<bare>(?<=\s)then\b)
    | (?<=\s)(?P<before>before)\s+(?=\w+ing\b|{_SUBJECT}(?:\s+\w+){{2}})
    | (?<=\s)(?P<after>after)\s+(?=\w+ing\b|{_SUBJECT}(?:\s+\w+){{2}})
    | (?:,\s*(?:and|but)|\swhile)\s+(?={_SUBJECT})
    | \s(?:and|but)\s+(?=(?:he|she|they)\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_PURSUIT = re.compile(r"\b(?:run|ran|chas|look|go|went|swim|nam)\w*\s+$", re.IGNORECASE)
_FRONTED = re.compile(r"(?:(?P<after>after)|(?P<before>before))\s+(?!th(?:at|is)\b)([^,]+),", re.I)
_SEQUEL = re.compile(
    r"^(?:next|later|after|lastly|eventually|at the end|in the end)\b"
    r"|\b(?:then|afterwards?|finally)\b",
    re.IGNORECASE,
)

Span = tuple[int, int]
Verdict = Literal["supported", "contradicted", "unmentioned"]


@dataclass(frozen=True)
class Claim:
    text: str
    start: int  # Of its first letter, in the whole text.


@dataclass(frozen=True)
class Account:
    """What a text says. An order is the places in `claims` of an earlier and a later event."""

    claims: tuple[Claim, ...]
    orders: tuple[tuple[int, int], ...]  # Those that it states, with a word such as "then".

    def time(self, claim: int) -> float:
        """When an event happens: in the order of telling, unless the text says otherwise."""
        later = [second for first, second in self.orders if first == claim and second < first]
        return later[0] - 0.5 if later else claim


@lru_cache(maxsize=2**16)
def split_claims(text: str) -> Account:
    claims: list[Claim] = []
    orders: list[tuple[int, int]] = []
    for sentence in _sentences(text):
        for (start, end), link in _clauses(text, *sentence):
            if not (parts := list(_parts(text, start, end))):
                continue
            if claims and link:
                last, new = len(claims) - 1, len(claims)
                orders.append((last, new) if link == "later" else (new, last))
            claims += parts
    return Account(tuple(claims), tuple(orders))


def _sentences(text: str) -> Iterator[Span]:
    start = 0
    for end in [*_SENTENCE_END.finditer(text), None]:
        stop = end.start() if end else len(text)
        # A list's numbers are no sentences.
        words = list(WORD.finditer(text, start, stop))
        if not all(word[0].isdigit() for word in words):
            yield words[0].start(), words[-1].end()
        start = end.end() if end else stop


def _clauses(text: str, start: int, end: int) -> Iterator[tuple[Span, str | None]]:
    """Each clause, and whether it is said to be "later" or "earlier" than the one before."""
    link: str | None = None
    if (fronted := _FRONTED.match(text, start, end)) and _tells(text, *fronted.span(3)):
        yield fronted.span(3), None
        start, link = fronted.end(), "later" if fronted["after"] else "earlier"
    for joint in _JOINT.finditer(text, start, end):
        # In "the two girls then begin", what stands before "then" is only the subject.
        least = SHORTEST_CLAUSE + 2 * bool(joint["bare"])
        if _words(text, start, joint.start()) < least or not _words(text, joint.end(), end):
            continue
        if joint["after"] and _PURSUIT.search(text, start, joint.start()):
            continue
        yield (start, joint.start()), link or _opening(text[start : joint.start()])
        start = joint.end()
        link = "earlier" if joint["after"] else "later" if joint.lastgroup else None
    yield (start, end), link or _opening(text[start:end])


def _opening(clause: str) -> str | None:
    return "later" if _SEQUEL.search(clause) else None


def _tells(text: str, start: int, end: int) -> bool:
    """Whether a phrase is an event, as "sitting down" is and "a while" is not."""
    return _words(text, start, end) >= SHORTEST_CLAUSE or "ing" in text[start:end].split()[0]


def _words(text: str, start: int, end: int) -> int:
    return len(WORD.findall(text, start, end))


def _parts(text: str, start: int, end: int) -> Iterator[Claim]:
    if words := list(WORD.finditer(text, start, end)):
        count = -(-len(words) // LONGEST_CLAIM)
        for first, stop in pairwise(len(words) * part // count for part in range(count + 1)):
            begin = words[first].start()
            yield Claim(text[begin : words[stop - 1].end()], begin)
