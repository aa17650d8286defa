"""What a format is given, a Document, and what it gives back, an Entry."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import chardet

from vidcap.corpus.clips import Layout
from vidcap.corpus.names import SUBTITLE_EXTENSIONS, base_name, sidecar_stem
from vidcap.corpus.splits import split_in_name
from vidcap.errors import VidcapError

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_JSON_START = re.compile(r'\s*(\{\s*(["\'}/]|$)|\[\s*([\[{"\]/]|$))')
_PASTED_LINE = re.compile(r"^(```\w*|// .*)$", re.MULTILINE)  # A code fence, or a comment.
_NOT_SPACE = re.compile(r"\S")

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
    def is_subtitles(self) -> bool:
        return self.name.lower().endswith(SUBTITLE_EXTENSIONS)

    @property
    def is_sidecar(self) -> bool:
        """Whether it is named after a video that came with it."""
        return base_name(sidecar_stem(self.name)) in self.videos

    @cached_property
    def text(self) -> str:
        """The content, whatever its encoding, with `\\n` ending each line."""
        if self.is_workbook or self.is_parquet:
            return ""
        found = chardet.detect(self.data, max_bytes=sys.maxsize, include_encodings=_ENCODINGS)
        try:
            text = self.data.decode(encoding := found["encoding"] or "utf-8")
        except UnicodeError as error:
            problem = "it is not plain text, or is in an unknown encoding. Save it as UTF-8."
            raise self.error(problem) from error
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise self.error(
                "it holds a zero byte, so is not plain text. Remove it.", f"line {line}"
            )
        if "1252" in encoding and (accent := re.search(r".{,12}[^\0-\x7f].{,12}", text)):
            self.warn(f'read as Windows-1252. If "{accent[0]}" looks wrong, save it as UTF-8.')
        # Files that were joined end to end have marks in the middle.
        text = re.sub(r"\r(?:\r?\n)?", "\n", text.replace("\ufeff", "").removesuffix("\x1a"))
        return _PASTED_LINE.sub("", text) if text[:99].lstrip().startswith(("```", "//")) else text

    @cached_property
    def lines(self) -> list[str]:
        return self.text.rstrip().split("\n") if self.text.strip() else []

    @cached_property
    def json(self) -> Any:
        """The parsed content: a list for JSON Lines, and None if it is not JSON at all."""
        if not _JSON_START.match(self.text):
            return None
        decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object, parse_float=_Written)
        values, end = [], 0
        try:
            while start := _NOT_SPACE.search(self.text, end):
                value, end = decoder.raw_decode(self.text, start.start())
                values.append(value)
        except json.JSONDecodeError as error:
            raise self.error(
                f"this is not valid JSON ({error.msg.removesuffix(' at')}). Mend it there, or get "
                "the file again if it was cut short.",
                f"line {error.lineno}, column {error.colno}",
            ) from error
        except (RecursionError, ValueError) as error:
            raise self.error(f"its JSON cannot be read ({error}). Mend the file.") from error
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

    def describe(self, kind: str, fields: Mapping[str, str], ignored: Sequence[str] = ()) -> None:
        self.layouts.append(Layout(self.name, kind, dict(fields), tuple(ignored)))

    def warn(self, *problems: str) -> None:
        self.warnings += [f"{self.name}: {problem}" for problem in problems]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers keep the last of a repeated key, which would lose captions."""
    if len(mapping := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'an object has the key "{key}" twice')
    return mapping
