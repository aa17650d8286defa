"""Checked access to the values of JSON annotations."""

import math
from typing import Any

from vidcap.corpus.document import Document


def text(value: Any, document: Document, place: str) -> str:
    """A single value as text. Null, and the NaN that pandas writes for it, are empty."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | dict):
        raise document.error(f"{str(value)[:60]} should be a piece of text. Mend it.", place)
    return str(value).removesuffix(".0")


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
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and all(key in first for key in keys)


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
