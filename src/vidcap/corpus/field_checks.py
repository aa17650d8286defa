"""Signs that a table's fields were misunderstood. Each warning has the mapping that mends it."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from vidcap.corpus.captions import SEPARATORS, CaptionStyle, holds_several
from vidcap.corpus.containers.base import Request
from vidcap.corpus.fields import Mapper, clash, dotted, to_paste
from vidcap.corpus.headings import (
    ANSWER,
    PREDICTION,
    REFERENCE,
    UNNAMED,
    has_word,
    heading_key,
    hinted_role,
    rank,
    unit_in,
)
from vidcap.corpus.splits import is_split
from vidcap.corpus.times import (
    Timing,
    are_too_long_for_seconds,
    holds_spans,
    is_time,
    positive,
    with_video_lengths,
)
from vidcap.corpus.unnest import Path
from vidcap.corpus.values import is_file, is_prose, mostly, sample

_NO_TIME = re.compile(
    "size|shape|dims?|resolution|res|width|height|box|bbox|scores?|ratio|.*ids?|idx|index|labels?|"
    "annotators?|tokens|date|year|ages?|count|rating|category|class(es)?|conf|weights?"
)
_CLIP_NAME = re.compile("(clip|segment|seg|scene|shot|event|part|chunk)(id|name|idx|index|no|num)?")
_MOMENT = re.compile(
    "(time(stamp|code)?|ts?|offset|at|pos(ition)?|frame|sec(ond)?s?)(m?s|secs?|seconds)?"
)


def field_warnings(mapper: Mapper) -> Iterator[str]:
    unread = list(_unread_times(mapper))
    for path in mapper.free:
        unread += _unread_field(mapper, path)
    for path, what, mapping in sorted(unread, key=lambda each: list(mapper.fields).index(each[0])):
        yield (
            f'"{dotted(path)}" is not read, but looks like {what}. To read it, use '
            f"{to_paste(mapping, mapper.request)}; if not, list it under `ignore` there."
        )
    for path in mapper.roles.get("caption", ()):
        if not mapper.request.columns.caption:
            yield from _caption_warnings(mapper, path)


def time_warnings(
    timings: Sequence[Timing], unit: str, told: bool, request: Request
) -> Iterator[str]:
    def rate(timing: Timing) -> float:
        return {"frames": timing.fps or 1e9, "milliseconds": 1000}.get(unit, 1)

    frames: dict[str, object] = {"unit": "frames"} | (
        {} if timings and timings[0].fps else {"fps": 30}
    )
    advice = f"If they are not in {unit}, say so, as in {to_paste(frames, request)}."
    if late := [each for each in with_video_lengths(timings) if each.overruns(rate(each))]:
        yield (
            f"{len(late)} of {len(timings)} segments end far past their video's end, such as at "
            f"{late[0].end:g} in a video of {late[0].length:g} seconds. {advice}"
        )
    elif not told and unit == "seconds" and are_too_long_for_seconds(timings):
        yield (
            f"times such as {timings[0].start:g}-{timings[0].end:g} are read as seconds, but look "
            f"like frames or milliseconds. {advice} `unit: seconds` ends this warning."
        )


Unread = tuple[Path, str, dict[str, object]]  # A field, what it looks like, and how to read it.


def _unread_field(mapper: Mapper, path: Path) -> list[Unread]:
    name, values, roles = path[-1], mapper.fields[path], mapper.roles
    captions = roles.get("caption", [])
    inferred = captions and not mapper.request.columns.caption and mapper.is_near(path)
    inferred = inferred and {"user", "system"}.isdisjoint(path)
    if inferred and (rank("caption", name) < 3 or hinted_role(name) == "caption"):
        return [(path, "captions", {"caption": [*map(dotted, captions), dotted(path)]})]
    some = sample(values)
    if "split" not in roles and (
        hinted_role(name) == "split" or (some and all(map(is_split, some)))
    ):
        return [(path, "a split", {"split": dotted(path)})]
    timed = "start" in roles or "segment" in roles
    beside = len(path) == 1 and "video" in roles and len(roles["video"][0]) == 1
    if beside and not timed and (_CLIP_NAME.fullmatch(heading_key(name)) or mostly(is_file, some)):
        videos = map(str, mapper.fields[roles["video"][0]])
        if not mostly(holds_spans, some) and clash(videos, list(map(str, values))) is not None:
            return [(path, "the names of clips that are merged into one", {"video": name})]
    return []


def _unread_times(mapper: Mapper) -> Iterator[Unread]:
    """At most one: the likeliest field, or pair of fields, to hold the segments."""
    if "start" in mapper.roles or "segment" in mapper.roles:
        yield from _rival_times(mapper)
        return
    free = [path for path in mapper.free if not has_word(_NO_TIME, path[-1]) or unit_in(path[-1])]
    named = [
        path
        for path in free
        if hinted_role(path[-1]) == "start" and (mapper.is_near(path) or len(path) == 2)
    ]
    spans = [path for path in free if _holds_segments(path, mapper.fields[path])]
    pairs = [pair for pair in pairwise(free) if _are_ends(mapper, *pair)]
    mapping: dict[str, object]
    if spans:
        path, mapping = spans[0], {"segment": dotted(spans[0])}
    elif named or pairs:
        path, *ends = named or list(pairs[0])
        mapping = {"start": dotted(path), "end": dotted(ends[0]) if ends else "ITS_END"}
    elif path := next((path for path in free if _is_moment(mapper, path)), ()):
        lengths = [p for p in free if p[:-1] == path[:-1] and rank("length", p[-1]) < UNNAMED]
        other = {"duration": dotted(lengths[0])} if lengths else {"end": "ITS_END"}
        mapping = {"start": dotted(path), **other}
    else:
        return
    if captions := mapper.unread_beside(path):
        mapping["caption"] = dotted(captions[0])
    yield path, "times", mapping | ({"fps": 30} if unit_in(path[-1]) == "frames" else {})


def _rival_times(mapper: Mapper) -> Iterator[Unread]:
    """Times in the video itself, beside others that may count from a clip's start."""
    starts = mapper.roles.get("start", [()])
    rivals = [
        path
        for path in mapper.free
        if path[:-1] == starts[-1][:-1] and re.match("video(start|end)", heading_key(path[-1]))
    ]
    if len(rivals) == 2 and not mapper.request.columns.start and not unit_in(rivals[0][-1]):
        yield rivals[0], "times", {"start": dotted(rivals[0]), "end": dotted(rivals[1])}


def _is_moment(mapper: Mapper, path: Path) -> bool:
    """One time, which differs among the captions of a video."""
    values, video = mapper.fields[path], mapper.roles.get("video", [()])[0]
    if not _MOMENT.fullmatch(heading_key(path[-1])) or not mostly(is_time, values):
        return False
    if mostly(lambda time: (positive(time) or 0) > 1e8, values):  # When it was labelled.
        return False
    if len(path) > len(video):
        return len(values) > 1 and mapper.is_near(path)
    return clash(map(str, mapper.fields.get(video, ())), list(map(str, values))) is not None


def _holds_segments(path: Path, values: Sequence[Any]) -> bool:
    def rises(value: Any) -> bool:
        if isinstance(value, list) and isinstance(value[0], list):
            value = value[0]
        return isinstance(value, str) or (positive(value[0]) or 0) < (positive(value[-1]) or 0)

    if rank("segment", path[-1]) < UNNAMED and isinstance(values[0], list):
        return bool(sample(values))
    return mostly(lambda value: holds_spans(value) and rises(value), values)


def _are_ends(mapper: Mapper, first: Path, second: Path) -> bool:
    """Two numbers side by side, the second always larger, that both change within a video."""
    video = mapper.roles.get("video", [()])[0]
    starts, ends = mapper.fields[first], mapper.fields[second]
    if first[:-1] != second[:-1] or not all(mostly(is_time, each) for each in (starts, ends)):
        return False
    if unit_in(first[-1]) != unit_in(second[-1]):
        return False
    pairs = list(zip(starts[:500], ends, strict=False))
    if (
        sum((positive(start) or 0) >= (positive(end) or 0) for start, end in pairs)
        > len(pairs) / 20
    ):
        return False
    if len(first) > len(video):
        return len(pairs) > 1 and mapper.is_near(first)
    videos = list(map(str, mapper.fields.get(video, ())))
    return all(clash(videos, list(map(str, each))) is not None for each in (starts, ends))


def _caption_warnings(mapper: Mapper, path: Path) -> Iterator[str]:
    name, values, request = path[-1], mapper.fields[path], mapper.request
    if has_word(PREDICTION, name) and not any(rank("caption", p[-1]) > ANSWER for p in mapper.free):
        yield f'"{dotted(path)}" is read as references, but is named like a model\'s predictions.'
    if name == "assistant" and len(values) > 1.1 * len(mapper.fields[mapper.roles["video"][0]]):
        yield "its chats have several answers, and each is read as a caption. Remove any others."
    others = [p for p in mapper.free if has_word(REFERENCE, p[-1]) or p[-1] in ("label", "labels")]
    truths = [dotted(each) for each in others if is_prose(mapper.fields[each])]
    if truths and (name == "assistant" or has_word(PREDICTION, name)):
        yield (
            f'"{dotted(path)}" is read as references, but beside "{truths[0]}" it looks '
            f"like a model's predictions. If so, use {to_paste({'caption': truths[0]}, request)}."
        )
    if not CaptionStyle.of(name, values, request.columns.separator).separator:
        cells = [value for value in sample(values) if isinstance(value, str)]
        marks = {mark: (pattern, 0.1) for mark, pattern in SEPARATORS.items() if len(mark) < 3}
        marks["\n"] = re.compile(r"(?<!\n)\n(?!\n)"), 0.5
        if heading_key(name).endswith("s"):
            marks[";"] = re.compile(";"), 0.5
        for mark, (pattern, share) in marks.items():
            if sum(holds_several(pattern.split(cell)) for cell in cells) > share * len(cells):
                yield (
                    f'each "{dotted(path)}" is read as one caption. If they hold several, '
                    f"use {to_paste({'separator': mark}, request)}."
                )
