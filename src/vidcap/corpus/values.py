"""Single values: making text of them, telling what they look like, and checked access to JSON."""

import math
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Any

from vidcap.corpus.document import BadRowError, Document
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


def text(value: Any, document: Document, place: str) -> str:
    try:
        return as_text(value)
    except BadRowError as error:
        raise document.error(str(error), place) from None


def field(record: dict[str, Any], key: str, document: Document, place: str) -> str:
    if key not in record:
        raise document.error(f'"{key}" is missing. Add it, or check the `format` setting.', place)
    return text(record[key], document, place)


def records(value: Any, document: Document, name: str) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        raise document.error(f"{name} should be a JSON list. Check the `format` setting.")
    for number, record in enumerate(value, 1):
        if not isinstance(record, dict):
            raise document.error("this should be a JSON object.", f"item {number} of {name}")
    return value


def section(document: Document, key: str) -> list[dict[str, Any]]:
    content = document.json
    return records(content.get(key) if isinstance(content, dict) else None, document, f'"{key}"')


def first_has(value: Any, *keys: str) -> bool:
    """Whether this is a list that starts with a record with these keys."""
    item = first(value)
    return item is not value and isinstance(item, dict) and all(key in item for key in keys)


def unread(records: list[dict[str, Any]], read: Collection[str]) -> list[str]:
    return [key for record in records[:1] for key in record if key not in read]


def captions_by(key: str, document: Document, name: str) -> dict[str, list[str]]:
    """The captions of the section `name`, gathered by the id that each has under `key`."""
    captions: dict[str, list[str]] = {}
    for number, record in enumerate(section(document, name), 1):
        id, caption = record.get(key), record.get("caption")
        if not (isinstance(id, str) and isinstance(caption, str)):
            place = f'item {number} of "{name}"'
            id, caption = (field(record, each, document, place) for each in (key, "caption"))
        captions.setdefault(id, []).append(caption)
    return captions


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
