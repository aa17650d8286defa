"""What is wanted from a file, and what its container holds: a listing of items."""

import json
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from vidcap.config.annotations import Columns
from vidcap.corpus.document import Document
from vidcap.corpus.headings import PREDICTION, REFERENCE, has_word, heading_key, names, suggests

Item = dict[str, Any]  # A row under its headings, or a JSON object.
LIST = "a list of videos"


@dataclass
class Listing:
    document: Document
    container: str  # For people, such as "CSV".
    items: dict[str, Item]  # By their places, such as "line 14".
    header: str = ""  # The place of the headings, unless each item has its own.
    split: str | None = None  # Of the items that state none.


@dataclass(frozen=True)
class Wanted:
    """References or predictions, and the fields that the user named."""

    columns: Columns = field(default_factory=Columns)
    predictions: bool = False
    is_clip: Callable[[str], bool] = lambda name: False  # Predictions' clips are known beforehand.

    def is_under(self, headings: Sequence[str]) -> bool:
        """Whether these name a video and a caption, in the usual words or the user's."""
        stated = [n for n in (self.columns.video, *self.columns.caption) if n and not n.isdigit()]
        keys = set(map(heading_key, headings)) - {""}
        if (
            stated
            and headings[1:]
            and all(
                name in headings or {heading_key(name), heading_key(name.partition(".")[0])} & keys
                for name in stated
            )
        ):
            return True
        short = [each for each in headings if self.predictions and len(each.split()) <= 4]
        return suggests("video", *headings) and (
            names("caption", *headings)
            or has_word(PREDICTION, *short)
            or has_word(REFERENCE, *short)
        )

    def to_paste(self, **columns: object) -> str:
        """A mapping as the config and the command line take it, laid over what the user gave."""
        text = _as_yaml(self.columns.model_dump(mode="json", exclude_defaults=True) | columns)
        flag = "--prediction-columns" if self.predictions else "--columns"
        return f"`columns: {text}` (or {flag} {shlex.quote(text)})"


def _as_yaml(value: object) -> str:
    """On one line, and with no single quotes, which would trouble a shell."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_as_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    text = str(value)
    is_word = re.fullmatch(r"[A-Za-z]([\w. ]*\w)?", text) and yaml.safe_load(text) == text
    return (
        text if is_word or isinstance(value, int | float) else json.dumps(text, ensure_ascii=False)
    )


def list_of_videos(document: Document, unit: str, videos: Sequence[object]) -> Listing:
    """The videos of one split."""
    items = {f"{unit} {n}": {"video": v} for n, v in enumerate(videos, 1) if f"{v}".strip()}
    return Listing(document, LIST, items)
