"""Signs that fields were misunderstood. Each comes with the mapping that would mend it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from vidcap.corpus.headings import (
    ABOUT,
    PREDICTION,
    REFERENCE,
    TEXT,
    has_word,
    heading_key,
    names,
    suggests,
    unit_in,
)
from vidcap.corpus.roles import CLIP, Shape
from vidcap.corpus.splits import is_split
from vidcap.corpus.times import holds_spans, is_span, is_time, positive
from vidcap.corpus.unnest import Field, rows_of
from vidcap.corpus.values import first, is_file

# Whole names.
_CLIP_NAME = re.compile("(clip|segment|seg|scene|shot|event|part|chunk)(id|name|idx|index|no|num)?")
_MOMENT = re.compile(
    "(video|clip|segment|event|key|first)?(time(stamp|code)?|p?ts?|offset|at|pos(ition)?|frame|"
    "sec(ond)?|ms)s?(id|idx|index|no|nr|num|number)?(in)?(m?s|secs?|seconds)?"
)
# Words of a name.
_EDGE = "(start|begin|end|stop)((time|frame|ms|milli|min|sec).*)?|onset"
_NO_TIME = (
    "size|shape|dims?|resolution|res|width|height|box|bbox|scores?|ratio|.*ids?|idx|index|labels?|"
    "annotators?|workers?|tokens|words|chars?|"
    "len|length|date|year|ages?|count|rating|category|class(es)?|conf|weights?"
)
_TIMES, _NAMES = "times", "the names of clips"


class _Suspect(NamedTuple):
    """A field that is not read, or a pair of them."""

    fields: tuple[Field, ...]
    looks_like: str
    columns: dict[str, object]  # The mapping that would read it.
    is_likely: bool = True  # So that it is worth a warning, even if no captions merge.


def check_unread(shapes: Sequence[Shape]) -> None:
    """Refuse to merge captions that an unread time or name tells apart. Warn of other suspects."""
    found = defaultdict(list)
    for shape in (each for each in shapes if "video" in each.roles):
        for suspect in _suspects(shape):
            found[suspect.fields, suspect.looks_like].append((suspect, shape))
    are_times_told = False
    for (fields, looks_like), pairs in found.items():
        (suspect, shape), own = pairs[0], [each for _, each in pairs]
        wanted, field = shape.wanted, fields[0]
        read_it = f"To read it, use {wanted.to_paste(**suspect.columns)}"
        alike = dict.fromkeys(f for each, kind in found for f in each if kind == looks_like)
        role = "other segment" if "segment" in suspect.columns else "other"
        if looks_like in (_TIMES, _NAMES) and all(
            merged := [_merged(own, f, role) for f in fields]
        ):
            raise shape.error(
                f'"{field}" looks like {looks_like}, and tells apart captions of {merged[0]} that '
                f"would be merged into one clip.\n{read_it}.\nIf they do describe one clip, use "
                f"{wanted.to_paste(ignore=[*wanted.columns.ignore, *alike])}."
            )
        if suspect.is_likely and not (are_times_told and looks_like == _TIMES):
            are_times_told |= looks_like == _TIMES
            shape.listing.document.warn(
                f'"{field}" is not read, but looks like {looks_like}. {read_it}; if not, list it '
                "under `ignore` there."
            )


def _merged(shapes: Sequence[Shape], field: Field, role: str) -> str | None:
    """The first clip among whose captions a field differs, if there is one."""
    seen: dict[str, object] = {}
    for shape in shapes:
        roles = {each: shape.roles.get(each, []) for each in (*CLIP, "caption")} | {role: [field]}
        for place, row in rows_of(shape.items, roles, shape.style.texts, lambda *_: None):
            value, clip = row.get(role), str([row.get(each) for each in CLIP])
            if row.get("caption") and value is not None and seen.setdefault(clip, value) != value:
                return f'"{str(row.get("video"))[:60]}" ({place})'
    return None


def _suspects(shape: Shape) -> Iterator[_Suspect]:
    captions, columns = shape.roles.get("caption", []), shape.wanted.columns
    for field in shape.unread:
        key, is_about = field.key, has_word(ABOUT, field.key)
        is_text = field.rank("caption") <= TEXT or (
            has_word("(caption|sentence|description|reference)s?", key) and not is_about
        )
        is_truth = (has_word(REFERENCE, key) or key in ("label", "labels")) and field.has_words()
        is_name = (
            names("video", key) or _CLIP_NAME.fullmatch(heading_key(key)) or field.mostly(is_file)
        )
        is_part = has_word("splits?|subset|partition|train|test|val", key) and not is_about
        inferred = captions and not columns.caption and not has_word("user|system", *field.path)
        if inferred and is_truth and has_word(f"assistant|{PREDICTION.pattern}", captions[0].key):
            what = f'the references, and "{captions[0]}" like a model\'s predictions'
            yield _Suspect((field,), what, {"caption": field})
        elif inferred and is_text and shape.is_near(field):
            yield _Suspect((field,), "captions", {"caption": [*captions, field]})
        elif "split" not in shape.roles and (is_part or field.mostly(is_split)):
            yield _Suspect((field,), "a split", {"split": field})
        elif is_name and not (columns.video or field.mostly(holds_spans)):
            yield _Suspect((field,), _NAMES, {"video": field}, is_likely=False)
    if not (columns.start or columns.segment):
        yield from _times(shape)


def _times(shape: Shape) -> Iterator[_Suspect]:
    """Spans, named edges and moments, and last any two numbers of which the second is larger."""

    def suspect(fields: tuple[Field, ...], is_likely: bool, **columns: object) -> _Suspect:
        key = fields[0].key
        if texts := shape.texts_beside(fields[0]):
            columns["caption"] = texts[0]
        if unit_in(key) == "frames" and "fps" not in shape.roles:
            columns["fps"] = 30
        # Beside the times that were read, only those that count from the video's start matter.
        matters = not shape.is_timed or (has_word("video", key) and not unit_in(key))
        return _Suspect(fields, _TIMES, columns, is_likely and matters)

    free = [f for f in shape.unread if unit_in(f.key) or not has_word(_NO_TIME, f.key)]
    yield from (suspect((f,), True, segment=f) for f in free if f.mostly(_rises))
    numbers = [field for field in free if field.mostly(_is_moment)]
    edges = [field for field in numbers if has_word(_EDGE, field.key)]
    for field in edges + [f for f in numbers if _MOMENT.fullmatch(heading_key(f.key))]:
        beside = [
            each for each in shape.unread if each.parent == field.parent and each is not field
        ]
        ends = [{"end": each} for each in beside if each in edges]
        ends += [{"duration": each} for each in beside if suggests("length", each.key)]
        yield suspect((field,), field in edges, start=field, **first(ends or [{"end": "ITS_END"}]))
    for start, end in pairwise(free):
        if start in numbers and end in numbers and start.parent == end.parent:
            spans = [
                [first(a), first(b)] for a, b in zip(start.values[:500], end.values, strict=False)
            ]
            if sum(map(_rises, spans)) >= 0.95 * len(spans) and _counts(start) <= _counts(end):
                yield suspect((start, end), False, start=start, end=end)


def _counts(field: Field) -> bool:
    """Whether it only numbers the rows."""
    steps = [(positive(b) or 0) - (positive(a) or 0) for a, b in pairwise(field.values[:500])]
    return 2 * steps.count(1) > len(steps)


def _is_moment(value: Any) -> bool:
    """A time within a video. A huge number says when something was labelled."""
    return is_time(first(value)) and (positive(first(value)) or 0) < 1e8


def _rises(value: Any) -> bool:
    """Whether this is a span that ends after it starts, or a list of them."""
    if not holds_spans(value):
        return False
    span = value if is_span(value) else value[0]
    return isinstance(span, str) or (positive(span[0]) or 0) < (positive(span[1]) or 0) < 1e8


def caption_doubts(shape: Shape, captions: int) -> Iterator[str]:
    """Of the fields that were taken for captions, which gave so many."""
    for field in shape.roles.get("caption", ()):
        if has_word(PREDICTION, field.key) and not any(each.has_words() for each in shape.unread):
            yield f'"{field}" is read as references, but is named like a model\'s predictions.'
        if "assistant" in field.path and captions > 1.1 * len(shape.items):
            yield "its chats have several answers, each read as a caption. Remove any others."
        if mark := shape.style.possible_separator(field.key, field.sample):
            use = shape.wanted.to_paste(separator=mark)
            yield f'each "{field}" is read as one caption. If they hold several, use {use}.'
        if field.key.isdigit() and shape.listing.header and isinstance(field.values[0], str):
            roles = {each: role for role, fields in shape.roles.items() for each in fields}
            order = ", ".join(roles.get(each, "(ignored)") for each in shape.fields)
            yield f"it has no header, so it is read as: {order}."
