"""Single values: making text of them, and telling what they look like."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from vidcap.corpus.document import BadRowError
from vidcap.corpus.names import INVISIBLE, without_extension

MAX_CAPTION_CHARACTERS = 5_000  # MSR-VTT's longest has 367.
_SAMPLE = 300


def as_text(value: Any) -> str:
    """A single value as text. Null, and the NaN that pandas writes for it, are empty."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | dict):
        raise BadRowError(f"{str(value)[:60]} should be a piece of text. Mend it.")
    return str(value).removesuffix(".0")


def first_has(value: Any, *keys: str) -> bool:
    """Whether this is a list that starts with a record with these keys."""
    item = first(value)
    return item is not value and isinstance(item, dict) and all(key in item for key in keys)


def first(value: Any) -> Any:
    """The first value in a list, or a single value itself."""
    return value[0] if isinstance(value, list) and value else value


def clean(text: str) -> str:
    """One line, single spaces, composed accents."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text.strip()
    return " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", text)).split())


def sample(values: Sequence[Any]) -> list[Any]:
    """A few hundred of the values that are not empty, from all over."""
    filled = [value for value in values if value or value == 0]
    return filled[:: len(filled) // _SAMPLE + 1]


def mostly(test: Callable[[Any], object], values: Sequence[Any]) -> bool:
    some = sample(values)
    return 2 * sum(bool(test(value)) for value in some) > len(some)


def word_count(value: Any) -> int:
    """The words of a text, of a list of tokens, or of the first of several texts."""
    if isinstance(value, list) and value:
        tokens = all(isinstance(each, str) and " " not in each for each in value)
        return word_count(" ".join(value) if tokens else value[0])
    if not isinstance(value, str) or is_file(value):
        return 0
    return sum(any(map(str.isalpha, word)) for word in value[:500].split())


def is_prose(values: Sequence[Any], words: int = 3) -> bool:
    return mostly(lambda value: word_count(value) >= words, values)


def is_file(value: Any) -> bool:
    """Whether this is a name with a video's extension."""
    return isinstance(value, str) and without_extension(value.strip()) != value.strip()


def is_name(line: str) -> bool:
    """Whether a line holds a video's name and nothing else."""
    return bool(re.fullmatch(r"[^\t,;|]+" if is_file(line) else r"[\w/\\-]+", line.strip()))
