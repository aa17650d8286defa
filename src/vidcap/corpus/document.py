"""What a format is given, a Document, and what it gives back, an Entry."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import chardet

from vidcap.corpus.clips import Layout
from vidcap.corpus.names import base_name, sidecar_stem
from vidcap.corpus.splits import split_in_name
from vidcap.errors import VidcapError

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_JSON_START = re.compile(r'\s*(\{\s*(["\'}/]|$)|\[\s*([\[{"\]/]|$))')
_PASTED_LINE = re.compile(r"^(```\w*|// .*)$", re.MULTILINE)  # A code fence, or a comment.
_SPACE = re.compile(r"\s*")

Span = tuple[float | None, float | None]


class UnknownLayoutError(VidcapError):
    """No captions were found in a file. One that the user didn't name is then skipped."""


class BadRowError(Exception):
    """One row can't be used. Whoever knows its place records it, and goes on."""


class _Written(float):
    """A JSON number that prints as it was written, since 1.10 and 1.1 are different ids."""

    def __init__(self, written: str) -> None:
        self._written = written

    def __str__(self) -> str:
        return self._written


class Entry(NamedTuple):
    """Captions of one video or segment. Entries for the same one are merged."""

    video: str
    captions: Sequence[str] = ()
    split: str | None = None  # In any usual spelling.
    group: str | None = None
    start: float | None = None  # Seconds.
    end: float | None = None
    alias: str | None = None  # Another name that predictions may use.
    file: str = "the annotations"
    place: str = ""  # Such as "line 14".

    @property
    def span(self) -> Span:
        """Both are None for a whole video."""
        is_whole = self.start is None and self.end is None
        return (None, None) if is_whole else (self.start or 0.0, self.end)

    @property
    def where(self) -> str:
        return f"{self.file}, {self.place}" if self.place else self.file


@dataclass(eq=False)
class Document:
    """An annotation file, on disk or in an archive."""

    name: str
    data: bytes = field(repr=False)
    named: bool = True  # By the user; if not, it was found in a folder or an archive.
    folder_split: str | None = None
    warnings: list[str] = field(default_factory=list)
    bad_rows: list[str] = field(default_factory=list)
    layouts: list[Layout] = field(default_factory=list)
    refusal: VidcapError | None = None  # Why it was not read.
    # The paths of the videos that came with it, by their names without folder or extension.
    videos: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)

    @property
    def split(self) -> str | None:
        """The split that the file's name tells, or else its folder's."""
        return split_in_name(self.name) or self.folder_split

    @property
    def is_workbook(self) -> bool:
        return self.data.startswith(b"PK\x03\x04")

    @property
    def is_parquet(self) -> bool:
        return self.data.startswith(b"PAR1\x15")

    @property
    def is_sidecar(self) -> bool:
        """Whether it is named after a video that came with it."""
        return base_name(sidecar_stem(self.name)) in self.videos

    @cached_property
    def text(self) -> str:
        """The content, whatever its encoding, with `\\n` ending each line."""
        if self.is_workbook or self.is_parquet:
            return ""
        text = self._decode()
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            problem = "it holds a zero byte, so it is not plain text. Save it as CSV, xlsx or JSON."
            raise self.error(problem, f"line {line}")
        # Files that were joined end to end have marks in the middle.
        text = text.replace("\ufeff", "").removesuffix("\x1a")
        if "\r" in text:
            text = re.sub(r"\r+\n|\r", "\n", text)
        return _PASTED_LINE.sub("", text) if text[:99].lstrip().startswith(("```", "//")) else text

    @cached_property
    def json(self) -> Any:
        """The parsed content: a list for JSON Lines, and None if it is not JSON at all."""
        return self.parse_json() if _JSON_START.match(self.text) else None

    def parse_json(self, make_object: Callable[[list[tuple[str, Any]]], Any] | None = None) -> Any:
        decoder = json.JSONDecoder(
            strict=False, object_pairs_hook=make_object, parse_float=_Written
        )
        values, end = [], 0
        try:
            while (start := _after_space(self.text, end)) < len(self.text):
                value, end = decoder.raw_decode(self.text, start)
                values.append(value)
        except json.JSONDecodeError as error:
            raise self.error(
                f"this is not valid JSON ({error.msg.removesuffix(' at')}). Mend it there, or get "
                "the file again if it was cut short.",
                f"line {error.lineno}, column {error.colno}",
            ) from error
        except (RecursionError, ValueError) as error:
            raise self.error(f"its JSON cannot be read ({error}). Check the file.") from error
        return values[0] if len(values) == 1 else values

    def error(self, problem: str, place: str = "") -> VidcapError:
        return VidcapError(f"{self.name}{', ' if place else ''}{place}: {problem}")

    @contextmanager
    def within_depth(self) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            raise self.error("it is nested too deeply to be read. Check the file.") from None

    def leave_out(self, problem: object, place: str) -> None:
        self.bad_rows.append(str(self.error(str(problem), place)))

    def describe(
        self, container: str, fields: Mapping[str, str], ignored: Sequence[str] = ()
    ) -> None:
        self.layouts.append(Layout(self.name, container, fields, tuple(ignored)))

    def warn(self, problem: str) -> None:
        self.warnings.append(f"{self.name}: {problem}")

    def _decode(self) -> str:
        found = chardet.detect(
            self.data, max_bytes=len(self.data) + 1, include_encodings=_ENCODINGS
        )
        try:
            text = self.data.decode(encoding := found["encoding"] or "utf-8")
        except UnicodeError as error:
            problem = "it is not plain text, or is in an unknown encoding. Save it as UTF-8."
            raise self.error(problem) from error
        if "1252" in encoding and (accent := re.search(r"[^\0-\x7f].{,12}", text)):
            sample = text[max(0, accent.start() - 12) : accent.end()].split("\n")[-1]
            self.warn(f'read as Windows-1252. If "{sample}" looks wrong, save it as UTF-8.')
        return text


def _after_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
