"""What a container is asked for, and what it gives: a table of records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from vidcap.config.annotations import Columns
from vidcap.corpus.document import Document
from vidcap.corpus.headings import (
    PREDICTION,
    REFERENCE,
    UNUSUAL,
    VAGUE,
    best_rank,
    has_word,
    heading_key,
)

Record = dict[str, Any]
LIST = "a list of videos"


@dataclass(frozen=True)
class Request:
    """What is sought in a file: references or predictions, and in which fields."""

    columns: Columns = field(default_factory=Columns)
    predictions: bool = False
    is_clip: Callable[[str], bool] = lambda name: False  # Predictions' clips are known beforehand.

    def is_named_by(self, headings: Sequence[str]) -> bool:
        """Whether these hold the video and the caption that the user named."""
        keys = set(map(heading_key, headings)) - {""}
        names = [name for name in (self.columns.video, *self.columns.caption) if name]
        return any(not name.isdigit() for name in names) and all(
            name in headings or {heading_key(name), heading_key(name.partition(".")[0])} & keys
            for name in names
        )

    def is_complete(self, headings: Sequence[str]) -> bool:
        """Whether these plainly name a video and a caption."""
        if best_rank("video", headings) > VAGUE:
            return False
        short = (each for each in headings if self.predictions and len(each.split()) <= 4)
        return best_rank("caption", headings) < UNUSUAL or any(
            has_word(PREDICTION, each) or has_word(REFERENCE, each) for each in short
        )


@dataclass
class Table:
    document: Document
    container: str  # For people, such as "JSON records".
    places: list[str]  # Of each record, such as "line 14".
    records: list[Record]
    header: str = ""  # The place of the headings, if the records don't each carry their own.
    split: str | None = None  # Of the records that state none.
    implied: Columns | None = None  # What the content tells, where fields have only numbers.


def list_of_videos(document: Document, unit: str, names: Sequence[object]) -> Table:
    """The videos of one split."""
    listed = {
        f"{unit} {n}": {"video": name} for n, name in enumerate(names, 1) if f"{name}".strip()
    }
    return Table(document, LIST, list(listed), list(listed.values()))
