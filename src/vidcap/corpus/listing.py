"""What is wanted from a file, and what its container holds: a listing of items."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from vidcap.config.annotations import Columns
from vidcap.corpus.document import Document
from vidcap.corpus.headings import has_word, heading_key, names, suggests
from vidcap.errors import VidcapError

Item = dict[str, Any]  # A row under its headings, or a JSON object.
LIST = "a list of videos"


@dataclass
class Listing:
    document: Document
    container: str  # For people, such as "CSV".
    items: dict[str, Item]  # By their places, such as "line 14".
    header: str = ""  # The place of the headings, unless each item has its own.
    split: str | None = None  # Of the items that state none.

    def error(self, problem: str) -> VidcapError:
        return self.document.error(problem, self.header or next(iter(self.items), ""))

    def of_videos(self, other: Document) -> "Listing":
        """Each item with the video at its place in a list. lmms-eval's `doc_id` is that place."""
        videos = other.json if isinstance(other.json, list) else other.lines
        items = list(self.items.items())
        while len(items) > len(videos) and not any(items[-1][1].values()):
            items.pop()
        order = [item.get("doc_id", number) for number, (_, item) in enumerate(items)]
        if sorted(map(str, order)) != sorted(map(str, range(len(videos)))):
            counts = f"it has {len(items)} lines, but {other.name} has {len(videos)}"
            raise self.document.error(f"{counts}. Give each video one line in both.")
        named = {
            place: item | {"video": videos[int(index)]}
            for index, (place, item) in zip(order, items, strict=True)
            if videos[int(index)] != "" or any(item.values())
        }
        container = f"{self.container}, paired with {other.name}"
        return Listing(self.document, container, named, self.header, self.document.split)


def list_of(key: str, document: Document) -> Listing:
    """A file of only videos or only captions, of which some may be empty."""
    unit, values = "item", document.json
    if not isinstance(values, list):
        unit, values = "line", document.text.removesuffix("\n").split("\n")
    kept = ((n, v) for n, v in enumerate(values, 1) if key == "caption" or str(v).strip())
    return Listing(document, f"a list of {key}s", {f"{unit} {n}": {key: v} for n, v in kept})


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
        found = (n in headings or keys & {*map(heading_key, [n, n.split(".")[0]])} for n in stated)
        short = [each for each in headings if self.predictions and len(each.split()) <= 4]
        has_caption = names("caption", *headings) or has_word("prediction|reference", *short)
        is_usual = has_caption and suggests("video", *headings)
        return is_usual or bool(stated and headings[1:] and all(found))

    def to_paste(self, **columns: object) -> str:
        """A mapping as the config and the command line take it, laid over what the user gave."""
        given = self.columns.model_dump(mode="json", exclude_defaults=True) | columns
        text = "{" + ", ".join(f"{key}: {_as_yaml(value)}" for key, value in given.items()) + "}"
        flag = "--prediction-columns" if self.predictions else "--columns"
        return f"`columns: {text}` (or {flag} {shlex.quote(text)})"


def _as_yaml(value: object) -> str:
    """With no single quotes, which would trouble a shell."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    is_word = re.fullmatch(r"[A-Za-z]([\w. ]*\w)?", text := str(value))
    is_plain = isinstance(value, int | float) or (is_word and yaml.safe_load(text) == text)
    return text if is_plain else json.dumps(text, ensure_ascii=False)
