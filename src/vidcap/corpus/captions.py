"""The captions in one value: a text, several with a separator, a list, or a list of tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from vidcap.corpus.document import BadRowError
from vidcap.corpus.language import FUNCTION_WORDS
from vidcap.corpus.values import as_text, is_prose, mostly, sample

# A semicolon before a space is punctuation, and so is the one that ends &quot;.
SEPARATORS = {
    "|": re.compile(r"\|+"),
    "<sep>": re.compile(r"(?i)<\|?sep\|?>|\[sep\]"),
    "##": re.compile(r"#{2,}"),
    "a tab": re.compile(r"\t"),
    ";": re.compile(r"(?<!&amp)(?<!&quot)(?<!&apos)(?<!&#39)(?:;;+|;(?![\s;]))"),
}
MARKER = re.compile(r"(?i)</?(s|start|end|sos|bos|eos|pad)>|\[(cls|sep|pad)\]")


@dataclass(frozen=True)
class CaptionStyle:
    """How the captions of one field are written."""

    separator: re.Pattern[str] | None = None
    tokens: bool = False
    note: str = ""  # For people.

    @classmethod
    def of(cls, name: str, values: Sequence[Any], separator: str | None) -> Self:
        if separator:
            return cls(re.compile(re.escape(separator)), note=f" (parted at {separator!r})")
        values = sample(values)
        if _are_tokens(values):
            return cls(tokens=True, note=" (tokens, joined)")
        cells = [value for value in values if isinstance(value, str)]
        # Under a plural heading, most cells may still hold only one.
        for shown, pattern in SEPARATORS.items():
            if _share(pattern, cells) > (0.1 if _is_plural(name) else 0.5):
                return cls(pattern, note=f" (parted at {shown})")
        return cls()

    def texts(self, value: Any) -> list[str]:
        if not isinstance(value, list):
            text = as_text(value)
            return self.separator.split(text) if self.separator else [text]
        if not self.separator and not self.tokens and set(map(type, value)) == {str}:
            return value
        if self.tokens and not any(isinstance(each, list) for each in value):
            words = (as_text(each) for each in value)
            return [" ".join(word for word in words if not MARKER.fullmatch(word))]
        if len(value) > 3 and all(type(each) is int for each in value):
            raise BadRowError("the caption is a list of token ids. Decode them into words.")
        return [text for each in value for text in self.texts(each)]

    def possible_separator(self, name: str, values: Sequence[Any]) -> str | None:
        """A mark that parts too few cells, or is too common in prose, to be taken for one."""
        cells = [value for value in values if isinstance(value, str) and not self.separator]
        marks = {mark: (pattern, 0.1) for mark, pattern in SEPARATORS.items() if len(mark) < 3}
        marks["\n"] = re.compile(r"(?<!\n)\n(?!\n)"), 0.5
        if _is_plural(name):
            marks[";"] = re.compile(";"), 0.5
        parting = (m for m, (pattern, least) in marks.items() if _share(pattern, cells) > least)
        return next(parting, None)


def _is_plural(name: str) -> bool:
    return name.strip().lower().endswith("s")


def _share(separator: re.Pattern[str], cells: Sequence[str]) -> float:
    """Of the cells that a separator parts into several sentences."""
    parted = ([part for part in separator.split(cell) if part.strip()] for cell in cells)
    return sum(len(parts) > 1 and is_prose(parts) for parts in parted) / (len(cells) or 1)


def _are_tokens(values: list[Any]) -> bool:
    """Whether the innermost lists hold words. A list of one-word captions has no "a" or "the"."""
    inner = [each for v in values if isinstance(v, list) for each in v if isinstance(each, list)]
    lists = sample(inner) or values

    def holds_words(value: Any) -> bool:
        if not isinstance(value, list) or len(value) < 2:
            return False
        return all(isinstance(each, str) and " " not in each.strip() for each in value)

    if not mostly(holds_words, lists):
        return False
    lists = list(filter(holds_words, lists))
    sentences = sum(not FUNCTION_WORDS.isdisjoint(map(str.lower, each)) for each in lists)
    return bool(inner) or sentences > 0.3 * len(lists)
