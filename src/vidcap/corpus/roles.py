"""Which field has which role.

What the user says comes first. The rest follows from the fields' names or, where columns have only
numbers, from their values. If two fields fit equally, nothing is guessed.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from vidcap.config.annotations import Columns
from vidcap.corpus.captions import CaptionStyle
from vidcap.corpus.headings import (
    ABOUT,
    ANSWER,
    PREDICTION,
    PROMPT,
    REFERENCE,
    TEXT,
    has_word,
    heading_key,
    names,
    rank,
    suggests,
    unit_in,
)
from vidcap.corpus.listing import Item, Listing, Wanted
from vidcap.corpus.splits import is_split
from vidcap.corpus.times import holds_spans, is_time, positive
from vidcap.corpus.unnest import Field
from vidcap.corpus.values import first, is_file, word_count
from vidcap.errors import VidcapError

CLIP = ("video", "start", "end", "duration", "segment")  # The roles that tell clips apart.
_FITS: dict[str, Callable[[Any], object]] = {  # What most values must be, under a loose name.
    **dict.fromkeys(("start", "end"), lambda value: is_time(first(value))),
    **dict.fromkeys(("fps", "length", "frames"), positive),
    "segment": holds_spans,
    "split": is_split,
}
_OWN_KEYS = {"path", "caption", "confidence"}  # Of a record of `vidcap caption`.
_FOLDER_OR_URL = re.compile(r".*[/\\]|https?://.*")
_TERMS = re.compile(r"\w+(, \w+)+")
_NO_REFERENCE = f"user|system|drafts?|{PREDICTION.pattern}"
_NO_PREDICTION = (
    f"{ABOUT.pattern}|time|(log)?probs?|conf|confidence|hash|prompt|question|instruction|query"
)


def stated(columns: Columns) -> list[tuple[str, str]]:
    """Each role and field that a mapping gives."""
    pairs = [(role, getattr(columns, role)) for role in (*CLIP, "id", "split", "group", "fps")]
    pairs += [("caption", name) for name in columns.caption]
    return [(role, name) for role, name in pairs if isinstance(name, str)]


def called(name: str, fields: Sequence[Field]) -> list[Field]:
    """The field that a user names: by its heading, whatever its case, or by its number."""
    return (
        [field for field in fields if str(field) == name]
        or [field for field in fields if heading_key(str(field)) == (heading_key(name) or None)]
        or [field for number, field in enumerate(fields, 1) if str(number) == name]
    )


class Shape:
    """The items of a listing that have the same keys, and the roles of their fields."""

    def __init__(
        self, items: dict[str, Item], fields: list[Field], listing: Listing, wanted: Wanted
    ) -> None:
        self.items, self.fields, self.listing, self.wanted = items, fields, listing, wanted
        self.roles: dict[str, list[Field]] = {}
        columns = wanted.columns
        ignored = [field for name in columns.ignore for field in called(name, fields)]
        self.unread = [field for field in fields if field not in ignored]
        for role, name in stated(columns):
            self._give(role, [*self.roles.pop(role, ()), *called(name, fields)])
        if all(field.path[0].isdigit() for field in fields):
            self._give_by_looks()
        if not (columns.caption or "caption" in self.roles):
            self._give("caption", self._prediction() if wanted.predictions else self._captions())
        if not (columns.video or "video" in self.roles):
            self._give("video", self._video())
        for role in () if wanted.predictions else ("split", "group"):
            self._give(role, self._best(role, filter(self.is_near, self.unread)))
        self._give_times()

    @property
    def is_timed(self) -> bool:
        return "start" in self.roles or "segment" in self.roles

    @cached_property
    def style(self) -> CaptionStyle:
        fields, separator = self.roles.get("caption", []), self.wanted.columns.separator
        values = [value for field in fields for value in field.sample]
        style = CaptionStyle.of(fields[0].key if fields else "", values, separator)
        # A model gives one caption, whatever marks are in it.
        return CaptionStyle() if self.wanted.predictions and not style.tokens else style

    def is_near(self, field: Field) -> bool:
        """Whether a field stands beside the video's, or beside or above the captions."""
        parents = [each.parent for each in self.roles.get("video", ())]
        parents += [each.path[: len(field.parent)] for each in self.roles.get("caption", ())]
        return field.parent in ((), *parents)

    def texts_beside(self, field: Field) -> list[Field]:
        """The captions of nested segments, where those of the whole video were read."""
        beside = (each for each in self.unread if each.parent and each.parent == field.parent)
        return [each for each in beside if _is_text(each) and each.has_words()]

    def error(self, problem: str) -> VidcapError:
        return self.listing.document.error(
            problem, self.listing.header or next(iter(self.items), "")
        )

    def _give(self, role: str, fields: Sequence[Field]) -> None:
        """A role that is taken stays as it is."""
        if fields and role not in self.roles:
            self.roles[role] = list(fields)
            self.unread = [field for field in self.unread if field not in fields]

    def _best(self, role: str, among: Iterable[Field]) -> list[Field]:
        """The innermost field with a name for the role, and of those the best named."""
        fitting = [field for field in among if role not in self.roles and _fits(role, field)]
        return self._only(role, _least(fitting, lambda field: (-len(field.path), field.rank(role))))

    def _only(self, role: str, fields: Sequence[Field]) -> list[Field]:
        """The one among equally likely fields. Copies of it don't count."""
        if other := next((field for field in fields if field.values != fields[0].values), None):
            is_prediction = self.wanted.predictions and role == "caption"
            claim = "be the prediction" if is_prediction else f"both be the {role}"
            choice = self.wanted.to_paste(**{role: fields[0]})
            raise self.error(
                f'"{fields[0]}" and "{other}" could {claim}. Say which, as in {choice}'
            )
        return list(fields[:1])

    def _give_by_looks(self) -> None:
        def columns(test: Callable[[Any], object] | None = None) -> list[Field]:
            return [f for f in self.unread if not f.parent and (not test or f.mostly(test))]

        self._give("video", (columns(is_file) or columns())[:1])
        self._give("split", columns(is_split)[:1])
        self._give("segment", [] if self.is_timed else columns(holds_spans)[:1])
        if not self.is_timed and len(times := columns(is_time)) == 2:
            self._give("start", times[:1])
            self._give("end", times[1:])
        texts = columns(lambda value: word_count(value) > 2 and not _TERMS.fullmatch(str(value)))
        # A caption may be short, or missing, but then it is the next column.
        for field in [each for each in columns()[:1] if each not in texts]:
            words = max(map(word_count, field.sample), default=0)
            if (words > 1 and field.key == "2") or not (texts or field.mostly(is_time)):
                texts.append(field)
        if len(texts) == 1 and not any(field.parent for field in self.unread):
            self._give("caption", texts)

    def _captions(self, among: Sequence[Field] | None = None) -> list[Field]:
        """The fields with the most telling names, from the outermost key inwards."""
        found = [
            field
            for field in (self.unread if among is None else among)
            if suggests("caption", field.key) and not has_word(_NO_REFERENCE, *field.parent)
        ]
        if any(ANSWER <= min(_ranks(field)) < PROMPT for field in found):  # So it is a question.
            found = [field for field in found if field.rank("caption") != PROMPT]
        prose = [f for f in found if f.has_words(3 if f.rank("caption") > ANSWER else 2)]
        plain = [field for field in found if names("caption", field.key)]
        if prose:  # A `label` or an `annotation` may be a class.
            plain = [f for f in plain if f.rank("caption") < TEXT or heading_key(f.key) == "text"]
        best = _least([field for field in found if field in prose or field in plain], _ranks)
        several = among is None and all(names("caption", key) for f in best for key in f.path)
        return best if several else self._only("caption", best)

    def _prediction(self) -> list[Field]:
        """The field that is named as a model's. A plain `caption` only if no other could be."""
        free = [
            field
            for field in self.unread
            if not suggests("video", field.key)
            and not has_word(_NO_PREDICTION, field.key)
            and not has_word(f"user|system|{REFERENCE.pattern}", *field.path)
        ]
        named = [f for f in free if has_word(PREDICTION, *(f.path if _is_text(f) else [f.key]))]
        if named:  # lmms-eval logs both `resps` and `filtered_resps`.
            return self._only(
                "caption", _least(named, lambda f: (len(f.path), f.key != "filtered_resps"))
            )
        if set(map(str, self.fields)) >= _OWN_KEYS:  # Its other texts are notes, such as `doubt`.
            return called("caption", free)
        found = self._captions(free) or [f for f in free if f.rank("caption") < PROMPT]
        rivals = [f for f in free if found and f.parent == found[0].parent and f.has_words()]
        return self._only("caption", found + rivals)

    def _video(self) -> list[Field]:
        """A field that names known clips; else the outermost one, and of those the best named."""

        def is_known(field: Field) -> bool:
            return self.wanted.predictions and field.mostly(
                lambda v: self.wanted.is_clip(str(first(v)))
            )

        def is_sure(field: Field) -> bool:
            """Most objects have an `id` of their own, and many only count the rows."""
            is_owned = names("video", *field.path[-2:]) or field.mostly(_is_local_file)
            return suggests("video", field.key) and is_owned

        found = [
            field
            for field in self.unread
            if is_sure(field)
            or (suggests("video", field.key) and not field.parent)
            or (is_known(field) and not str(first(first(field.values))).isdigit())
        ]
        found = [field for field in found if not _misleads(field, found)] or found
        best = _least(
            found, lambda f: (not is_known(f), not is_sure(f), len(f.path), f.rank("video"))
        )
        return self._only("video", best) if best and suggests("video", best[0].key) else best[:1]

    def _give_times(self) -> None:
        if {"url", "category", "starttime"} <= {heading_key(f.path[0]) for f in self.fields}:
            # In exports of MSR-VTT, the times say where a clip was cut from, and are no segment.
            self.unread = [f for f in self.unread if not (_fits("start", f) or _fits("end", f))]
        facts = {  # About the video, wherever they stand.
            role: _least([f for f in self.unread if _fits(role, f)], lambda f: len(f.path))[:1]
            for role in ("fps", "length", "frames")
        }
        self._give("fps", facts["fps"])
        columns = self.wanted.columns
        has_rate = (
            "fps" in self.roles
            or columns.fps
            or columns.unit
            or (facts["length"] and facts["frames"])
        )
        times = [
            f
            for f in self.unread
            if self._may_be_time(f) and (has_rate or unit_in(f.key) != "frames")
        ]
        if not self.is_timed:
            self._infer_times(times)
        elif "start" in self.roles and "duration" not in self.roles:
            self._give("end", self._best("end", times))
        edges = [role for role in ("start", "end", "duration") if role in self.roles]
        if edges == ["start"] or (edges and "start" not in edges):
            raise self.error(
                "segments need both `start` and `end`. Name the other in `columns`, or use "
                + self.wanted.to_paste(ignore=self.roles[edges[0]])
            )
        for role in facts if self.is_timed else ():
            self._give(role, [field for field in facts[role] if field in self.unread])

    def _may_be_time(self, field: Field) -> bool:
        if has_word("video", field.key) and not has_word(
            "videos?", *map(str, self.roles.get("video", ()))
        ):
            return False  # Beside a clip's own file, `video_start` says where that was cut from.
        is_edge = (
            field.parent and suggests("segment", field.parent[-1]) and not self.texts_beside(field)
        )
        return self.is_near(field) or bool(is_edge and self.is_near(Field(field.parent, [])))

    def _infer_times(self, times: list[Field]) -> None:
        start, end = self._best("start", times), self._best("end", times)
        lengths = [f for f in times if start and f.parent == start[0].parent and _fits("length", f)]
        if lengths and not end and _overruns(start[0], lengths[0]):
            self._give("duration", lengths[:1])
        is_pair = start and (end or "duration" in self.roles)  # As loose names must be.
        for role, fields in (("start", start), ("end", end)):
            self._give(role, [field for field in fields if is_pair or names(role, field.key)])
        depth = len(start[0].path) if "start" in self.roles else 0
        spans = [
            field
            for field in times
            if (len(field.path) > depth or field.key == "timestamps")
            # Under `time`, a text such as 10:00-10:30 may be the time of day.
            and not (heading_key(field.key) == "time" and isinstance(field.values[0], str))
        ]
        self._give("segment", self._best("segment", (f for f in spans if not unit_in(f.key))))
        self._give("segment", self._best("segment", spans))


def _fits(role: str, field: Field) -> bool:
    return names(role, field.key) or (suggests(role, field.key) and field.mostly(_FITS[role]))


def _least(fields: Iterable[Field], order: Callable[[Field], Any]) -> list[Field]:
    """All the fields that come first."""
    places = {field: order(field) for field in fields}
    return [field for field, place in places.items() if place == min(places.values())]


def _ranks(field: Field) -> list[int]:
    return [rank("caption", key) for key in field.path]


def _is_text(field: Field) -> bool:
    return field.rank("caption") <= TEXT or field.rank("caption") == ANSWER


def _is_local_file(value: Any) -> bool:
    return is_file(value) and "://" not in value


def _misleads(field: Field, others: Iterable[Field]) -> bool:
    """Whether a video's field holds folders, web addresses or clips' numbers, beside another."""
    key, some = heading_key(field.key), list(map(str, field.sample))
    others = [f for f in others if f is not field and f.parent == field.parent]
    if any(map(is_file, some)) or not others:
        return False
    if all(map(_FOLDER_OR_URL.fullmatch, some)):
        return True
    others = [each for each in others if names("video", each.key)]
    if key.endswith("path"):
        return any(
            len({*map(str, each.values)}) > len({*map(str, field.values)}) for each in others
        )
    return bool(others) and key.startswith("clip") and "".join(some).isdigit()


def _overruns(start: Field, length: Field) -> bool:
    """Whether any start is past the length beside it, which can't then be the whole video's."""
    pairs = zip(start.values, length.values, strict=False)
    return any((positive(at) or 0) >= (positive(most) or 1e99) for at, most in pairs)
