"""What the headings of a user's table, or the keys of their records, mean."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from vidcap.corpus.document import Document, Entry

_CLIP = "(video|vid|clip|movie|media)"
_ORDINAL = r"s?(text)?(en|eng|english)?(\d*|[a-e])"
_UNIT = "(time|timestamp)?(in)?(s|secs?|seconds)?"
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
        f"(en|english|video|clip)?(caption|cap|sentence|reference|ref){_ORDINAL}",
        f"(en|english|video|clip)?(description|desc){_ORDINAL}",
        f"(text|annotation|narration|raw){_ORDINAL}",
        "label|summary",
    ),
    "split": ("(data|dataset)?split(name)?|subset|partition", "set|phase"),
    "group": ("group(id|name)?", "recording(id)?"),
    "start": (f"(start|begin){_UNIT}|(time|t|segment|clip)start", "from"),
    "end": (f"(end|stop){_UNIT}|(time|t|segment|clip)end", "to"),
}
_OTHER_TIMES = re.compile("(start|begin|end|stop)(time)?(frame|ms|milli|min).*")
# 1,200.5 and 1.200,5: with both marks, it is plain which is which.
_GROUPED = re.compile(r"(?P<whole>\d{1,3}([.,'\s])\d{3})(?!\2)[.,](?P<fraction>\d+)")
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?(?:s|sec)?")


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower())


@dataclass(frozen=True)
class Columns:
    headings: tuple[str, ...]
    roles: dict[str, list[int]]
    passed_over: tuple[int, ...]  # Might be captions, but others are likelier.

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
        """Refuse headings that are ambiguous, and warn of those that go unused."""
        for role, indices in self.roles.items():
            if role != "caption" and len(indices) > 1:
                first, second = (self.headings[index] for index in indices[:2])
                problem = f'"{first}" and "{second}" could both be the {role}. Rename one.'
                raise document.error(problem, place)
        if ("start" in self.roles) != ("end" in self.roles):
            raise document.error("segments need both `start` and `end`. Add or rename one.", place)
        for index, heading in enumerate(self.headings):
            if index in self.passed_over:
                document.warn(f'"{heading}" is not read. If it holds captions, name it caption2.')
            elif "start" not in self.roles and _OTHER_TIMES.fullmatch(heading_key(heading)):
                document.warn(f'"{heading}" is not read. Give `start` and `end` in seconds.')

    def entry(self, cells: Sequence[str], document: Document, place: str) -> Entry:
        def cell(role: str) -> str:
            return cells[self.roles[role][0]].strip() if role in self.roles else ""

        captions = [text for i in self.roles.get("caption", ()) for text in _listed(cells[i])]
        start, end = (seconds(cell(role), document, place) for role in ("start", "end"))
        split, group = cell("split") or None, cell("group") or None
        return Entry(cell("video"), captions, split, group, start, end, None, document.name, place)


@lru_cache(maxsize=256)
def columns(headings: tuple[str, ...]) -> Columns:
    keys = [heading_key(heading) for heading in headings]
    roles, passed_over = {}, list[int]()
    for role, patterns in _HEADINGS.items():
        matches = [[i for i, key in enumerate(keys) if re.fullmatch(p, key)] for p in patterns]
        if any(matches):
            roles[role] = next(filter(None, matches))
            if role == "caption":
                passed_over = [i for tier in matches[:-1] for i in tier if i not in roles[role]]
    # In exports of MSR-VTT, the times say where a clip was cut from, and are no segment of it.
    if {"url", "category", "starttime"} <= set(keys):
        roles = {role: found for role, found in roles.items() if role not in ("start", "end")}
    return Columns(headings, roles, tuple(passed_over))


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
