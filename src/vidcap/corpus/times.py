"""Times as people write them, and the unit that they must be in."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import Any, NamedTuple

from vidcap.corpus.document import BadRowError
from vidcap.corpus.values import as_text

# 1,200.5 and 1.200,5: with both marks, it is plain which is which.
_GROUPED = re.compile(r"(?P<whole>\d{1,3}([.,'\s])\d{3})(?!\2)[.,](?P<fraction>\d+)")
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(-?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?(?:s|sec)?")
_END = r"(\d[\d:.,]{0,20}?) ?(?:s|sec)?"
_RANGE = re.compile(rf"\s*{_END}(?:\s*(?:-|\u2013|-->|to|~|;)\s*|,? +){_END}\s*")


def number(value: Any) -> float | None:
    """A time as a plain number, in its own unit; a clock's reading in seconds."""
    if isinstance(value, float) and math.isfinite(value):
        return round(value, 6)
    text = unicodedata.normalize("NFKC", as_text(value)).strip()
    if not text:
        return None
    if grouped := _GROUPED.fullmatch(text):
        return float(re.sub(r"\D", "", grouped["whole"]) + "." + grouped["fraction"])
    time = _TIME.fullmatch(text.lower()) if len(text) < 40 else None
    if time:
        hours, minutes, rest = (float(part.replace(",", ".")) for part in time.groups("0"))
    if not time or math.isinf(rest) or (time[2] and not 0 <= rest < 60):
        raise BadRowError(f'the time is "{text[:60]}". Write it as 75.5, 1:15.5 or 0:01:15.5.')
    if "," in text and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        readings = f"{text.replace(',', '.')} or {text.replace(',', '')}"
        raise BadRowError(f'the time "{text}" could be {readings}. Write one of those.')
    return round(3600 * hours + 60 * minutes + rest, 6)


def positive(value: Any) -> float | None:
    """A length or a rate such as 30000/1001, if the value is one."""
    with suppress(BadRowError, TypeError, ZeroDivisionError):
        above, slash, below = value.partition("/") if isinstance(value, str) else (value, "", "")
        found = number(above) / number(below) if slash else number(above)  # type: ignore[operator]
        return found if found and found > 0 else None
    return None


def is_time(value: Any) -> bool:
    with suppress(BadRowError):
        return number(value) is not None
    return False


def is_span(value: Any) -> bool:
    """Whether this is [start, end], or a text such as 0:05-0:09."""
    if isinstance(value, str):
        return bool(_RANGE.fullmatch(value))
    return isinstance(value, list) and len(value) == 2 and is_time(value[0])


def holds_spans(value: Any) -> bool:
    return is_span(value) or (isinstance(value, list) and bool(value) and is_span(value[0]))


class Timing(NamedTuple):
    """A segment in its unknown unit, and what its row tells of the video."""

    start: float | None
    end: float | None
    fps: float | None
    length: float | None  # Seconds.

    @property
    def duration(self) -> float:
        return (self.end or 0) - (self.start or 0)

    def overruns(self, unit: str = "seconds") -> bool:
        """Whether it ends far past the video's end. Annotators often overshoot a little."""
        end = (self.end or 0) / (self._per_second(unit) or math.inf)
        return self.length is not None and end > 1.25 * self.length + 5

    def in_seconds(self, unit: str) -> tuple[float | None, ...]:
        if unit == "seconds" or self[:2] == (None, None):
            return self[:2]
        if not (rate := self._per_second(unit)):
            raise BadRowError("its times are in frames, but it has no frame rate. Add `fps`.")
        return tuple(time and round(time / rate, 3) for time in self[:2])

    def _per_second(self, unit: str) -> float | None:
        return {"seconds": 1, "milliseconds": 1000}.get(unit, self.fps)


def timing_of(row: Mapping[str, Any], fps: float | str | None) -> Timing:
    ends = row.get("segment") or (row.get("start"), row.get("end"))
    if isinstance(ends, str) and (match := _RANGE.fullmatch(ends)):
        ends = match.groups()
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise BadRowError(f"the timestamp {str(ends)[:60]} should be [start, end].")
    start, end = map(number, ends)
    if end is None and (duration := number(row.get("duration"))) is not None:
        end = round((start or 0) + duration, 6)
    # Any two of a video's frame rate, length and number of frames tell the third.
    rate, length, frames = (r in row and positive(row[r]) for r in ("fps", "length", "frames"))
    rate = (fps if isinstance(fps, float) else rate) or (
        frames / length if frames and length else None
    )
    return Timing(start, end, rate, length or (frames / rate if frames and rate else None))


def infer_unit(timings: Sequence[Timing]) -> str:
    """Seconds, unless most segments would overrun their videos, and in another unit they fit."""
    known = _with_video_lengths(timings)
    if 2 * sum(each.overruns() for each in known) <= len(known):
        return "seconds"
    few = len(known) / 10
    if sum(not each.fps or each.overruns("frames") for each in known) <= few:
        return "frames"
    # Frames would fit as milliseconds too, but only into the first tenth of each video.
    reach = max((each.end or 0) / 1000 / (each.length or 1) for each in known)
    fits = sum(each.overruns("milliseconds") for each in known) <= few
    return "milliseconds" if fits and reach > 0.15 else "seconds"


def unit_doubt(timings: Sequence[Timing], unit: str, is_stated: bool) -> str | None:
    """Why the times may be in another unit, if they may."""
    if late := [each for each in _with_video_lengths(timings) if each.overruns(unit)]:
        return (
            f"{len(late)} of {len(timings)} segments end far past their video's end, such as at "
            f"{late[0].end:g} in a video of {late[0].length:g} seconds."
        )
    if is_stated or unit != "seconds" or any((t or 0) % 1 for each in timings for t in each[:2]):
        return None
    if all(each.length and (each.end or 0) <= each.length + 1 for each in timings):
        return None
    if median(each.duration for each in timings) <= (60 if timings[0].fps else 180):
        return None
    return (
        f"times such as {timings[0].start or 0:g}-{timings[0].end:g} are read as seconds, but "
        "look like frames or milliseconds. `unit: seconds` ends this warning."
    )


def _with_video_lengths(timings: Sequence[Timing]) -> list[Timing]:
    """Those that know their video's length; none, if the lengths are the segments' own."""
    known = [each for each in timings if each.length]
    own = sum(abs(each.duration - (each.length or 0)) <= 1 for each in known)
    return [] if 2 * own > len(known) else known
