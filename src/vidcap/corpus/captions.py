"""The captions in one value: a text, several with a separator, a list, or a list of tokens."""

import re
from collections.abc import Sequence
from typing import Any

from vidcap.corpus.document import BadRowError
from vidcap.corpus.language import FUNCTION_WORDS
from vidcap.corpus.values import as_text, is_prose, mostly, sample

# A semicolon before a space is punctuation, and so is the one that ends &quot;.
_SEPARATORS = {
    "|": r"\|+",
    "<sep>": r"(?i)<\|?sep\|?>|\[sep\]",
    "##": r"#{2,}",
    "\t": r"\t",
    ";": r"(?<!&amp)(?<!&quot)(?<!&apos)(?<!&#39)(?:;;+|;(?![\s;]))",
}
MARKER = re.compile(r"(?i)</?(s|start|end|sos|bos|eos|pad)>|\[(cls|sep|pad)\]")


class CaptionStyle:
    """How the captions of one field are written. Nothing parts a model's one caption."""

    def __init__(self, name: str, values: Sequence[Any], mark: str | None, is_one: bool) -> None:
        self._cells = [] if is_one or mark else [v for v in sample(values) if isinstance(v, str)]
        self._is_plural = name.strip().lower().endswith("s")
        self._tokens = not mark and _are_tokens(sample(values))
        # Under a plural heading, most cells may still hold only one.
        found = self._parting(_SEPARATORS, 0.1 if self._is_plural else 0.5)
        self._separator = re.escape(mark) if mark and not is_one else _SEPARATORS.get(found or "")
        parted = f" (parted at {mark or found!r})" if self._separator else ""
        self.note = " (tokens, joined)" if self._tokens else parted

    def texts(self, value: Any) -> list[str]:
        if not isinstance(value, list):
            text = as_text(value)
            return re.split(self._separator, text) if self._separator else [text]
        if self._tokens and not any(isinstance(each, list) for each in value):
            return [" ".join(word for word in map(as_text, value) if not MARKER.fullmatch(word))]
        if len(value) > 3 and all(type(each) is int for each in value):
            raise BadRowError("the caption is a list of token ids. Decode them into words.")
        return [text for each in value for text in self.texts(each)]

    def possible_separator(self) -> str | None:
        """A mark that parts too few cells, or is too common in prose, to be taken for one."""
        common = {"\n": r"(?<!\n)\n(?!\n)"} | ({";": ";"} if self._is_plural else {})
        found = self._parting(_SEPARATORS, 0.1) or self._parting(common, 0.5)
        return None if self._separator else found

    def _parting(self, patterns: dict[str, str], share: float) -> str | None:
        """The first mark that parts more than a share of the cells into several sentences."""
        for mark, pattern in patterns.items():
            parted = ([*filter(str.strip, re.split(pattern, cell))] for cell in self._cells)
            if sum(len(each) > 1 and is_prose(each) for each in parted) > share * len(self._cells):
                return mark
        return None


def _are_tokens(values: list[Any]) -> bool:
    """Whether the innermost lists hold words. A list of one-word captions has no "a" or "the"."""

    def holds_words(value: Any) -> bool:
        is_list = isinstance(value, list) and len(value) > 1
        return is_list and all(isinstance(each, str) and " " not in each.strip() for each in value)

    inner = [each for v in values if isinstance(v, list) for each in v if isinstance(each, list)]
    lists = list(filter(holds_words, sample(inner) or values))
    sentences = sum(not FUNCTION_WORDS.isdisjoint(map(str.lower, each)) for each in lists)
    return mostly(holds_words, inner or values) and bool(inner or sentences > 0.3 * len(lists))
