"""What the headings of a user's table, or the keys of their records, mean."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import itemgetter

from vidcap.corpus.document import Document, Entry

_CLIP = "(video|vid|clip|movie|media)"
_ORDINAL = r"s?(text)?(en|eng|english)?(\d*|[a-e])(alt|alternative|optional)?"
_WHICH = (
    r"(first|second|third|fourth|fifth|\d(st|nd|rd|th)|alt|alternat(e|ive)|extra|additional)?"
    "(en|english|video|clip)?"
)
_UNIT = "(time|timestamp)?(in)?(s|secs?|seconds|h?h?mm?ss|hms)?"
_PART = "(time|t|segment|seg|clip|event)"
# For each role, its headings from the most telling to the least.
_HEADINGS = {
    "video": (
        f"{_CLIP}?(file|filename|path|filepath)",
        f"{_CLIP}s?",
        f"{_CLIP}(id|name)",
        "(youtube|yt|image)id",
        "id|name|key",
    ),
    "caption": (
        f"{_WHICH}(caption|cap|sentence|reference|ref){_ORDINAL}",
        f"{_WHICH}(description|desc){_ORDINAL}",
        f"(text|annotation|narration|raw){_ORDINAL}",
        "label|summary",
    ),
    "split": (
        "(data|dataset)?split(name)?|subset|partition",
        "splits|set|phase|train(ing)?(or)?((val|valid|validation|dev)(or)?)?test(ing)?(split|set)?",
    ),
    "group": ("group(id|name)?", "recording(id)?"),
    **{
        role: (
            f"{word}{_UNIT}|(time|t|segment|clip){role}",
            f"{_PART}?{word}(offset)?{_UNIT}",
            last,
        )
        for role, word, last in (("start", "(start|begin)", "from"), ("end", "(end|stop)", "to"))
    },
}
_ANY_HEADING = re.compile("|".join(pattern for each in _HEADINGS.values() for pattern in each))
# Words that make a heading look like a role's, and those that make it a fact about something.
_HINTS = {
    "caption": "(caption|sentence|description|reference)s?",
    "split": "splits?|subset|partition|train",
    "start": "(start|begin|end|stop)((time)?(frame|ms|milli|min).*|time)?|onset",
}
ABOUT = re.compile(
    "ids?|idx|index|n|num|number|count|len|length|lang|language|date|at|by|author|source|type|"
    "score|tokens|url|path|file|dir"
)
SPAN = re.compile("(time)?(segment|stamp|span|interval|range)s?|times?")  # For [start, end].
# 1,200.5 and 1.200,5: with both marks, it is plain which is which.
_GROUPED = re.compile(r"(?P<whole>\d{1,3}([.,'\s])\d{3})(?!\2)[.,](?P<fraction>\d+)")
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?(?:s|sec)?")


@lru_cache(maxsize=2**16)  # It is asked of every row's first cell, which is mostly a video's name.
def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


def heading_words(heading: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)]


@lru_cache(maxsize=2**16)
def is_heading(cell: str) -> bool:
    return bool(_ANY_HEADING.fullmatch(heading_key(cell)))


@dataclass(frozen=True)
class Columns:
    headings: tuple[str, ...]
    roles: dict[str, list[int]]
    other_ids: tuple[int, ...]  # Might name the video, but another is likelier.
    doubtful: dict[int, str]  # Unread, but they look like this role's.

    @property
    def complete(self) -> bool:
        return "video" in self.roles and "caption" in self.roles

    @property
    def lists_videos(self) -> bool:
        """Whether it names videos, and has no other column that could hold their captions."""
        known = {index for indices in self.roles.values() for index in indices}
        return "video" in self.roles and all(
            index in known or heading_key(heading) in ("", "id")
            for index, heading in enumerate(self.headings)
        )

    def check(self, document: Document, place: str) -> None:
        """Refuse headings that are ambiguous."""
        for role, indices in self.roles.items():
            if role != "caption" and len(indices) > 1:
                first, second = (self.headings[index] for index in indices[:2])
                problem = f'"{first}" and "{second}" could both be the {role}. Rename one.'
                raise document.error(problem, place)
        if ("start" in self.roles) != ("end" in self.roles):
            raise document.error("segments need both `start` and `end`. Add or rename one.", place)

    def entry(self, cells: Sequence[str], document: Document, place: str) -> Entry:
        video, split, group, *times = [
            "" if index is None else cells[index].strip() for index in self._single_columns
        ]
        captions = self.captions(cells)
        start, end = seconds(times[0], document, place), seconds(times[1], document, place)
        return Entry(
            video, captions, split or None, group or None, start, end, None, document.name, place
        )

    def captions(self, cells: Sequence[str]) -> list[str]:
        return [text for i in self.roles.get("caption", ()) for text in _listed(cells[i])]

    @cached_property
    def clip_cells(self) -> Callable[[Sequence[str]], object]:
        """Picks all that is read of a row but its captions."""
        return itemgetter(*(index for index in self._single_columns if index is not None))

    @cached_property
    def _single_columns(self) -> list[int | None]:
        roles = ("video", "split", "group", "start", "end")
        return [self.roles[role][0] if role in self.roles else None for role in roles]


@lru_cache(maxsize=256)
def columns(headings: tuple[str, ...]) -> Columns:
    keys = [heading_key(heading) for heading in headings]
    roles, others = {}, {}
    for role, patterns in _HEADINGS.items():
        tiers = [[i for i, key in enumerate(keys) if re.fullmatch(p, key)] for p in patterns]
        if any(tiers):
            roles[role] = next(filter(None, tiers))
            rivals = tiers[:-1] if role == "caption" else tiers
            others[role] = [i for tier in rivals for i in tier if i not in roles[role]]
    doubtful = dict.fromkeys(others.get("caption", ()), "caption")
    read = {index for indices in roles.values() for index in indices}
    for index, words in enumerate(map(heading_words, headings)):
        for role, hint in _HINTS.items():
            wanted = index not in read and (role == "caption" or role not in roles)
            hinted = wanted and any(re.fullmatch(hint, word) for word in words)
            if hinted and ("frame" in words or not any(map(ABOUT.fullmatch, words))):
                doubtful[index] = role
    # In exports of MSR-VTT, the times say where a clip was cut from, and are no segment of it.
    if {"url", "category", "starttime"} <= set(keys):
        roles = {role: found for role, found in roles.items() if role not in ("start", "end")}
    return Columns(headings, roles, tuple(others.get("video", ())), doubtful)


def seconds(text: str, document: Document, place: str) -> float | None:
    if not text:
        return None
    if grouped := _GROUPED.fullmatch(text):
        return float(re.sub(r"\D", "", grouped["whole"]) + "." + grouped["fraction"])
    time = _TIME.fullmatch(text.lower())
    if not time or (time[2] and not 0 <= float(time[3].replace(",", ".")) < 60):
        raise document.error(f'the time is "{text}". Write it as 75.5, 1:15.5 or 0:01:15.5.', place)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        readings = f"{text.replace(',', '.')} or {text.replace(',', '')}"
        raise document.error(f'the time "{text}" could be {readings}. Write one of those.', place)
    hours, minutes, rest = (float(part.replace(",", ".")) for part in time.groups("0"))
    return round(3600 * hours + 60 * minutes + rest, 6)


def _listed(cell: str) -> list[str]:
    """pandas saves a list of captions in one cell, as Python would print it."""
    if cell.startswith(("['", '["', "[]")) and cell.endswith("]"):
        with suppress(SyntaxError, ValueError, MemoryError, RecursionError):
            captions = ast.literal_eval(cell)
            if isinstance(captions, list) and all(isinstance(text, str) for text in captions):
                return captions
    return [cell]
