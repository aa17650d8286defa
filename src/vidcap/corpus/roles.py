"""Which field has which role.

What the user says comes first. The rest follows from the fields' names or, where columns have only
numbers, from their values. If two fields fit equally, nothing is guessed.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from vidcap.config.base import suggestion
from vidcap.corpus.captions import CaptionStyle
from vidcap.corpus.document import UnknownLayoutError
from vidcap.corpus.headings import (
    ANSWER,
    PROMPT,
    TEXT,
    has_word,
    heading_key,
    names,
    suggests,
    unit_in,
)
from vidcap.corpus.listing import Listing, Wanted
from vidcap.corpus.splits import is_split
from vidcap.corpus.times import holds_spans, is_time, positive
from vidcap.corpus.unnest import Field
from vidcap.corpus.values import clean, first, is_file, word_count

CLIP = ("video", "start", "end", "duration", "segment")  # The roles that tell clips apart.
_FITS: dict[str, Callable[[Any], object]] = {  # What most values must be, under a loose name.
    **dict.fromkeys(("start", "end"), lambda value: is_time(first(value))),
    **dict.fromkeys(("fps", "length", "frames"), positive),
    "segment": holds_spans,
    "split": is_split,
}
_OWN_KEYS = {"path", "caption", "confidence"}  # Of a record of `vidcap caption`.
_TERMS = re.compile(r"\w+(, \w+)+")


class Roles(dict[str, list[Field]]):
    """The fields of a listing that have each role."""

    def __init__(self, listing: Listing, fields: list[Field], wanted: Wanted) -> None:
        """`fields` are those of the whole file, of which the listing may be a part."""
        self.listing, self.wanted, columns = listing, wanted, wanted.columns
        keys = set[str]().union(*listing.items.values())
        self._all, self.fields = fields, [field for field in fields if field.path[0] in keys]
        ignored = [field for name in columns.ignore for field in self._called(name)]
        self.unread = [field for field in self.fields if field not in ignored]
        for role in (*CLIP, "caption", "id", "split", "group", "fps"):
            said = columns.caption if role == "caption" else [getattr(columns, role)]
            self._give(role, [f for n in said if isinstance(n, str) for f in self._called(n, role)])
        if all(field.path[0].isdigit() for field in self.fields):
            self._give_by_looks()
        if not (columns.caption or "caption" in self):
            self._give("caption", self._prediction() if wanted.predictions else self._captions())
        if not (columns.video or "video" in self):
            self._give("video", self._video())
        for role in () if wanted.predictions else ("split", "group"):
            self._give(role, self._best(role, filter(self.is_near, self.unread)))
        self._give_times()
        captions = self.get("caption", [])
        values = [value for field in captions for value in field.sample]
        name = captions[0].key if captions else ""
        self.style = CaptionStyle(name, values, columns.separator, wanted.predictions)

    @property
    def is_timed(self) -> bool:
        return "start" in self or "segment" in self

    def is_near(self, field: Field) -> bool:
        """Whether a field stands beside the video's, or beside or above the captions."""
        parents = [each.parent for each in self.get("video", ())]
        parents += [each.path[: len(field.parent)] for each in self.get("caption", ())]
        return field.parent in ((), *parents)

    def texts_beside(self, field: Field) -> list[Field]:
        """The captions of nested segments, where those of the whole video were read."""
        beside = (each for each in self.unread if each.parent and each.parent == field.parent)
        return [each for each in beside if _is_text(each) and each.has_words()]

    def _called(self, name: str, role: str = "") -> list[Field]:
        """The field that a user names: by its heading, whatever its case, or by its number."""
        found = (
            [each for each in self._all if str(each) == name]
            or [each for each in self._all if heading_key(str(each)) == heading_key(name) != ""]
            or [each for number, each in enumerate(self._all, 1) if str(number) == name]
        )
        if role and not found and any(field.has_words(2) for field in self._all):
            hint = suggestion(name, [clean(str(field)) for field in self._all])
            problem = f'it has no field "{name}", which is given as the {role}. {hint}'
            raise UnknownLayoutError(f"{self.listing.document.name}: {problem}")
        return [field for field in found if field in self.fields]

    def _give(self, role: str, fields: Sequence[Field]) -> None:
        """A role that is taken stays as it is."""
        if fields and role not in self:
            self[role] = list(fields)
            self.unread = [field for field in self.unread if field not in fields]

    def _best(self, role: str, among: Iterable[Field]) -> list[Field]:
        """The innermost field with a name for the role, and of those the best named."""
        fitting = [field for field in among if role not in self and _fits(role, field)]
        return self._only(role, _least(fitting, lambda field: (-len(field.path), field.rank(role))))

    def _only(self, role: str, fields: Sequence[Field]) -> list[Field]:
        """The one among equally likely fields. Copies of it don't count."""
        if other := next((field for field in fields if field.values != fields[0].values), None):
            is_prediction = self.wanted.predictions and role == "caption"
            claim = "be the prediction" if is_prediction else f"both be the {role}"
            advice = f"Say which, as in {self.wanted.to_paste(**{role: fields[0]})}"
            raise self.listing.error(f'"{fields[0]}" and "{other}" could {claim}. {advice}')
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
        found = [f for f in (self.unread if among is None else among) if suggests("caption", f.key)]
        found = [f for f in found if not has_word("asker|draft|prediction", *f.parent)]
        if any(ANSWER <= min(field.ranks) < PROMPT for field in found):  # So it is a question.
            found = [field for field in found if field.rank("caption") != PROMPT]
        prose = [f for f in found if f.has_words(3 if f.rank("caption") > ANSWER else 2)]
        plain = [field for field in found if names("caption", field.key)]
        if prose:  # A `label` or an `annotation` may be a class.
            plain = [f for f in plain if f.rank("caption") < TEXT or heading_key(f.key) == "text"]
        best = _least([f for f in found if f in prose or f in plain], lambda f: f.ranks)
        several = among is None and all(names("caption", key) for f in best for key in f.path)
        return best if several else self._only("caption", best)

    def _prediction(self) -> list[Field]:
        """The field that is named as a model's. A plain `caption` only if no other could be."""
        free = [f for f in self.unread if not has_word("asker|reference", *f.path)]
        free = [f for f in free if not has_word("about|no prediction", f.key)]
        free = [field for field in free if not suggests("video", field.key)]
        named = [f for f in free if has_word("prediction", *(f.path if _is_text(f) else [f.key]))]
        # lmms-eval logs both `resps` and `filtered_resps`.
        if best := _least(named, lambda field: (len(field.path), field.key != "filtered_resps")):
            return self._only("caption", best)
        if set(map(str, self.fields)) >= _OWN_KEYS:  # Its other texts are notes, such as `doubt`.
            return self._called("caption")
        found = self._captions(free) or [f for f in free if f.rank("caption") < PROMPT]
        rivals = [f for f in free if found and f.parent == found[0].parent and f.has_words()]
        return self._only("caption", found + rivals)

    def _video(self) -> list[Field]:
        """A field that names known clips; else the outermost one, and of those the best named."""
        named = [field for field in self.unread if suggests("video", field.key)]
        # Most objects have an `id` of their own, and many only count the rows.
        sure = [f for f in named if names("video", *f.path[-2:]) or f.mostly(_is_local_file)]
        known = [f for f in self.unread if f.mostly(lambda v: self.wanted.is_clip(str(first(v))))]
        found = [f for f in named if f in sure or not f.parent]
        found += [f for f in known if not str(first(first(f.values))).isdigit()]
        found = [field for field in found if not _misleads(field, found)] or found
        found = _least(found, lambda field: (field not in known, field not in sure))
        best = _least(found, lambda field: (len(field.path), field.rank("video")))
        return self._only("video", best) if best and best[0] in named else best[:1]

    def _give_times(self) -> None:
        if {"url", "category", "starttime"} <= {heading_key(f.path[0]) for f in self.fields}:
            # In exports of MSR-VTT, the times say where a clip was cut from, and are no segment.
            self.unread = [f for f in self.unread if not (_fits("start", f) or _fits("end", f))]
        facts = {  # About the video, wherever they stand.
            role: _least([f for f in self.unread if _fits(role, f)], lambda f: len(f.path))[:1]
            for role in ("fps", "length", "frames")
        }
        told = [facts["fps"], self.wanted.columns.fps, self.wanted.columns.unit]
        has_rate = any(told) or bool(facts["length"] and facts["frames"])
        times = [f for f in self.unread if has_rate or unit_in(f.key) != "frames"]
        times = list(filter(self._may_be_time, times))
        if not self.is_timed:
            self._infer_times(times)
        elif "start" in self and "duration" not in self:
            self._give("end", self._best("end", times))
        edges = [role for role in ("start", "end", "duration") if role in self]
        if edges == ["start"] or (edges and "start" not in edges):
            advice = f"Name the other, or use {self.wanted.to_paste(ignore=self[edges[0]])}"
            raise self.listing.error(f"segments need both `start` and `end`. {advice}")
        for role in facts if self.is_timed else ():
            self._give(role, [field for field in facts[role] if field in self.unread])

    def _may_be_time(self, field: Field) -> bool:
        videos = map(str, self.get("video", ()))
        if has_word("video", field.key) and not has_word("video", *videos):
            return False  # Beside a clip's own file, `video_start` says where that was cut from.
        is_edge = suggests("segment", *field.parent[-1:]) and not self.texts_beside(field)
        return self.is_near(Field(field.parent, []) if is_edge else field)

    def _infer_times(self, times: list[Field]) -> None:
        start, end = self._best("start", times), self._best("end", times)
        for length in (f for f in times if start and not end and _fits("length", f)):
            # If a start is past the length beside it, that can't be the whole video's.
            pairs = zip(map(positive, start[0].values), map(positive, length.values), strict=False)
            self._give("duration", [length] * any(a and b and a >= b for a, b in pairs))
        is_pair = start and (end or "duration" in self)  # As loose names must be.
        for role, fields in (("start", start), ("end", end)):
            self._give(role, [field for field in fields if is_pair or names(role, field.key)])
        depth = len(start[0].path) if "start" in self else 0
        spans = [field for field in times if len(field.path) > depth or field.key == "timestamps"]
        # Under `time`, a text such as 10:00-10:30 may be the time of day.
        spans = [f for f in spans if (heading_key(f.key), type(f.values[0])) != ("time", str)]
        self._give("segment", self._best("segment", (f for f in spans if not unit_in(f.key))))
        self._give("segment", self._best("segment", spans))


def _fits(role: str, field: Field) -> bool:
    return names(role, field.key) or (suggests(role, field.key) and field.mostly(_FITS[role]))


def _least(fields: Iterable[Field], order: Callable[[Field], Any]) -> list[Field]:
    """All the fields that come first."""
    places = {field: order(field) for field in fields}
    return [field for field, place in places.items() if place == min(places.values())]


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
    counts = [len({*map(str, f.values)}) for f in [field, *others] if names("video", f.key)] or [0]
    return (
        all(re.fullmatch(r".*[/\\]|https?://.*", each) for each in some)
        or (key.endswith("path") and counts[0] < max(counts))
        or (key.startswith("clip") and "".join(some).isdigit() and len(counts) > 1)
    )
