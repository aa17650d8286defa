"""The third step of reading: which field has which role.

What the user says comes first. The rest follows from the fields' names, and where names leave it
open, from their values. If two fields fit equally, nothing is guessed.
"""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml

from vidcap.config.annotations import Columns
from vidcap.corpus.containers.base import Request, Table
from vidcap.corpus.headings import (
    ABOUT,
    ANSWER,
    PREDICTION,
    PROMPT,
    REFERENCE,
    TERSE,
    UNNAMED,
    UNUSUAL,
    VAGUE,
    has_word,
    heading_key,
    hinted_role,
    rank,
    unit_in,
)
from vidcap.corpus.splits import is_split
from vidcap.corpus.times import holds_spans, is_time, positive
from vidcap.corpus.unnest import Fields, Path
from vidcap.corpus.values import is_file, is_prose, mostly, sample, word_count
from vidcap.errors import VidcapError

Roles = dict[str, list[Path]]
STATED_ROLES = ("video", "id", "caption", "split", "group", "start", "end", "duration", "segment")
_NO_FILE = re.compile(r".*[/\\]|https?://.*")
_NO_REFERENCE = re.compile(f"user|system|drafts?|{PREDICTION.pattern}")
_NO_PREDICTION = re.compile(
    f"{ABOUT.pattern}|time|(log)?probs?|conf|confidence|hash|prompt|question|instruction|query|"
    f"user|system|{REFERENCE.pattern}"
)


def dotted(path: Path) -> str:
    return ".".join(path).strip()


def to_paste(columns: Mapping[str, object], request: Request) -> str:
    """A mapping as the config and the command line take it, laid over what the user gave."""
    merged = request.columns.model_dump(mode="json", exclude_defaults=True) | dict(columns)
    text = "{" + ", ".join(f"{key}: {_as_yaml(value)}" for key, value in merged.items()) + "}"
    flag = "--prediction-columns" if request.predictions else "--columns"
    return f"`columns: {text}` (or {flag} {shlex.quote(text)})"


def _as_yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    plain = (
        re.fullmatch(r"[A-Za-z]([\w. ]*\w)?", f"{value}") and yaml.safe_load(f"{value}") == value
    )
    return f"{value}" if plain else json.dumps(value, ensure_ascii=False)


def stated_paths(name: str, fields: Iterable[Path]) -> list[Path]:
    """The field that a user names, with or without the case and punctuation of its heading."""
    exact = [path for path in fields if dotted(path) == name]
    return exact or [p for p in fields if heading_key(dotted(p)) == (heading_key(name) or None)]


def stated_names(columns: Columns) -> dict[str, Sequence[str]]:
    """By role, the names of the fields that a mapping gives."""
    stated = {role: getattr(columns, role) for role in STATED_ROLES}
    stated["fps"] = columns.fps if isinstance(columns.fps, str) else None
    return {
        role: (name,) if isinstance(name, str) else name for role, name in stated.items() if name
    }


def suggested(fields: Fields) -> dict[str, object]:
    """The mapping that would probably work: the wordiest field, and the likeliest name."""

    def words(path: Path) -> float:
        values = sample(fields[path])
        asks = any(rank("caption", key) == PROMPT or key in ("user", "question") for key in path)
        return sum(map(word_count, values)) / max(len(values), 1) / (100 if asks else 1)

    def unlike_a_name(path: Path) -> tuple[bool, int, bool]:
        values = fields[path]
        return not mostly(is_file, values), rank("video", path[-1]), mostly(is_time, values)

    if len(fields) < 2 or not words(caption := max(fields, key=words)):
        return {}
    if all(dotted(path).isdigit() for path in fields):  # With no header, later texts are extras.
        caption = next((path for path in fields if words(path) >= 3), caption)
    video = min((path for path in fields if path != caption), key=unlike_a_name)
    return {"video": dotted(video), "caption": dotted(caption)}


class Mapper:
    """Gives roles to the fields of records that have the same keys."""

    def __init__(self, fields: Fields, table: Table, place: str, request: Request) -> None:
        self.fields, self.table, self.place, self.request = fields, table, place, request
        ignored = {p for name in request.columns.ignore for p in stated_paths(name, fields)}
        self.free = [p for p in fields if p not in ignored]
        self.roles: Roles = {}
        self.other_videos: list[Path] = []  # Might name the video, but another is likelier.

    def map(self) -> Roles:
        for columns in (self.request.columns, self.table.implied or Columns()):
            timed = "segment" in self.roles or "start" in self.roles
            for role, names in stated_names(columns).items():
                if role not in self.roles and not (timed and role in ("start", "end", "segment")):
                    self._give(role, [p for name in names for p in stated_paths(name, self.free)])
        if not self.request.columns.caption and "caption" not in self.roles:
            find = self._predictions if self.request.predictions else self._captions
            self._give("caption", find())
        if not self.request.columns.video:
            self._map_video()
        if not self.request.predictions:
            self._give("split", self._by_name("split") or self._splits_by_value())
            self._give("group", self._by_name("group"))
        self._give("fps", self._facts("fps"))
        self._map_times()
        if self.other_videos and not self.request.predictions:
            self._check_video()
        return self.roles

    def _give(self, role: str, paths: Sequence[Path]) -> None:
        if paths and role not in self.roles:
            self.roles[role] = list(dict.fromkeys(paths))
            self.free = [path for path in self.free if path not in paths]

    def _only(self, role: str, paths: Sequence[Path]) -> list[Path]:
        """The one field among equally likely ones; copies of it don't count."""
        for other in paths[1:]:
            if self.fields[other] != self.fields[paths[0]]:
                raise self._ambiguous(role, paths[0], other)
        return list(paths[:1])

    def _ambiguous(self, role: str, first: Path, second: Path, detail: str = "") -> VidcapError:
        what = "prediction" if role == "caption" and self.request.predictions else role
        both = "" if self.request.predictions else " both"
        return self.table.document.error(
            f'"{dotted(first)}" and "{dotted(second)}" could{both} be the {what}{detail}. '
            f"Say which, as in {to_paste({role: dotted(first)}, self.request)}",
            self.place,
        )

    # Captions.

    def _captions(self, among: Sequence[Path] | None = None) -> list[Path]:
        """The fields with the most telling names, from the outermost key inwards."""
        ranks = {
            path: [rank("caption", key) for key in path]
            for path in (self.free if among is None else among)
            if rank("caption", path[-1]) < UNNAMED
            and not any(has_word(_NO_REFERENCE, key) for key in path[:-1])
        }
        # Beside an answer, a prompt is the question.
        if any(ANSWER <= min(each) < PROMPT for each in ranks.values()):
            ranks = {path: each for path, each in ranks.items() if each[-1] != PROMPT}
        prose = [p for p in ranks if is_prose(self.fields[p], 3 if ranks[p][-1] > ANSWER else 2)]
        usual = [path for path in ranks if ranks[path][-1] < UNUSUAL]
        if prose:  # A `label` or an `annotation` may be a class.
            usual = [p for p in usual if ranks[p][-1] < 2 or heading_key(p[-1]) == "text"]
        fitting = [path for path in ranks if path in usual or path in prose]
        best = [path for path in fitting if ranks[path] == min(ranks[each] for each in fitting)]
        several_are_meant = all(max(ranks[path]) < UNUSUAL for path in best)
        return best if several_are_meant and among is None else self._only("caption", best)

    def _predictions(self) -> list[Path]:
        """The field that is named as a model's. A plain `caption` only if no other could be."""
        free = [
            path
            for path in self.free
            if rank("video", path[-1]) == UNNAMED
            and not has_word(_NO_PREDICTION, path[-1])
            and not any(has_word(REFERENCE, key) or key in ("user", "system") for key in path)
        ]
        named = [
            path
            for path in free
            if has_word(PREDICTION, path[-1])
            or (any(has_word(PREDICTION, key) for key in path) and _is_text(path[-1]))
        ]
        if named:
            outermost = [path for path in named if len(path) == min(map(len, named))]
            filtered = [path for path in outermost if path[-1] == "filtered_resps"]  # lmms-eval's.
            return self._only("caption", filtered or outermost)
        found = self._captions(free)
        beside = [p for p in free if found and p[:-1] == found[0][:-1] and p not in found]
        if rival := next((path for path in beside if is_prose(self.fields[path])), None):
            raise self._ambiguous("caption", found[0], rival)
        return found

    # The video.

    def _map_video(self) -> None:
        ranks = {p: n for p in self.free if (n := self._video_rank(p)) < UNNAMED}
        top: dict[Path, int] = {path: n for path, n in ranks.items() if len(path) == 1}
        if min(top.values(), default=UNNAMED) >= VAGUE and not self._are_names(top):
            ranks = {path: n for path, n in ranks.items() if len(path) > 1} or top
        else:
            ranks = top
        if self.request.predictions:  # A log names its clips in several ways.
            known = {
                path: n
                for path in self.free
                if (n := self._video_rank(path)) != VAGUE and n < UNNAMED
                if self._names_clips(path)
            }
            if not known and not any(self._names_clips(path) for path in ranks):
                # Under any name, such as `custom_id`; but numbers may only count the rows.
                worded = (p for p in self.free if not _first(self.fields[p][0]).isdigit())
                known = dict.fromkeys(filter(self._names_clips, worded), VAGUE)
            ranks = known or ranks
        best = [path for path in ranks if ranks[path] == min(ranks.values())]
        best = [path for path in best if not self._counts_clips(path)] or best
        self._give("video", self._only("video", best))
        if best and len(best[0]) == 1 and self.roles["video"] == best[:1]:
            others = (p for p in top if p not in best and top[p] not in (VAGUE - 1, VAGUE + 1))
            self.other_videos = sorted(others, key=top.__getitem__)

    def _names_clips(self, path: Path) -> bool:
        return mostly(lambda name: self.request.is_clip(_first(name)), self.fields[path])

    def _counts_clips(self, path: Path) -> bool:
        named = heading_key(path[-1]).startswith("clip")
        return named and all(map(str.isdigit, filter(None, self._column(path))))

    def _video_rank(self, path: Path) -> int:
        found = rank("video", path[-1])
        if len(path) > 1 and found >= VAGUE:  # Most nested objects have an `id` of their own.
            if rank("video", path[-2]) < VAGUE and found < UNNAMED:
                return VAGUE - 1
            return VAGUE - 1 if mostly(is_file, self.fields[path]) else UNNAMED
        return found

    def _are_names(self, paths: Iterable[Path]) -> bool:
        return any(mostly(is_file, self.fields[path]) for path in paths)

    def _check_video(self) -> None:
        """Prefer another field if the likeliest holds folders or clip numbers. Merge no videos."""
        (first,) = self.roles["video"]
        key, names = heading_key(first[0]), self._column(first)
        timing = (path for role in ("start", "end", "segment") for path in self.roles.get(role, ()))
        times = [self._column(path) for path in timing if len(path) == 1]
        given = set(names) - {""}
        files = any(map(is_file, given))
        numbered = self._counts_clips(first)
        for other in self.other_videos:
            other_key, ids = heading_key(other[0]), self._column(other)
            if not files and all(map(_NO_FILE.fullmatch, given)):
                if clash(ids, names) is None:
                    break
            elif rank("video", other[0]) == VAGUE:
                continue  # These may well count the rows.
            elif numbered and times:
                break
            by_segment = files or other_key.startswith("clip")
            row = clash(zip(names, *times, strict=False) if by_segment else names, ids)
            if row is None:
                continue
            if not files and (numbered or key.endswith("path")) and clash(ids, names) is None:
                break
            pair = f'"{names[row][:60]}" goes with "{ids[row][:60]}" and with another'
            raise self._ambiguous("video", first, other, f", and they disagree: {pair}")
        else:
            return
        self.roles["video"] = [other]
        self.free = [first if path == other else path for path in self.free]

    def _column(self, path: Path) -> list[str]:
        return ["" if value is None else str(value).strip() for value in self.fields[path]]

    # Splits, groups and times.

    def is_near(self, path: Path) -> bool:
        """Whether a field stands beside the video's, or beside or above the captions."""
        parent = path[:-1]
        above = any(each[: len(parent)] == parent for each in self.roles.get("caption", ()))
        return not parent or above or any(p[:-1] == parent for p in self.roles.get("video", ()))

    def unread_beside(self, path: Path) -> list[Path]:
        """The captions of nested segments, where those of the whole video were read."""
        beside = (each for each in self.free if each[:-1] == path[:-1] and len(each) > 1)
        return [p for p in beside if _is_text(p[-1]) and is_prose(self.fields[p])]

    def _by_name(self, role: str, among: Iterable[Path] | None = None) -> list[Path]:
        """The best-named field at each depth. The inner one holds where both have a value."""
        if role in self.roles:
            return []
        ranks = {
            path: n
            for path in (filter(self.is_near, self.free) if among is None else among)
            if (n := rank(role, path[-1])) < UNNAMED
        }
        found = []
        for parent in dict.fromkeys(path[:-1] for path in ranks):
            beside = {path: n for path, n in ranks.items() if path[:-1] == parent}
            found += self._only(role, [p for p in beside if beside[p] == min(beside.values())])
        return found

    def _splits_by_value(self) -> list[Path]:
        for path in self.free:
            name, values = path[-1], self.fields[path]
            named = heading_key(name) in ("dataset", "data", "fold") or hinted_role(name) == "split"
            if (named or rank("split", name) < UNNAMED) and any(map(is_split, sample(values))):
                return [path]
        return []

    def _facts(self, role: str) -> list[Path]:
        """A number about the video, wherever it stands."""
        named = (path for path in self.free if rank(role, path[-1]) < UNNAMED)
        numbers = [path for path in named if mostly(positive, self.fields[path])]
        return sorted(numbers, key=len)[:1]

    def _map_times(self) -> None:
        keys = {heading_key(path[0]) for path in self.fields}
        if self.roles.keys().isdisjoint(("start", "segment")):
            # In exports of MSR-VTT, the times say where a clip was cut from, and are no segment.
            if {"url", "category", "starttime"} <= keys:
                self.free = [p for p in self.free if hinted_role(p[-1]) != "start"]
                return
            self._infer_times()
        elif "start" in self.roles and "duration" not in self.roles:
            self._give("end", self._by_name("end"))
        if ("start" in self.roles) != ("end" in self.roles or "duration" in self.roles):
            (path, *_) = next(
                self.roles[r] for r in ("start", "end", "duration") if r in self.roles
            )
            raise self.table.document.error(
                "segments need both `start` and `end`. Name the other in `columns`, or use "
                + to_paste({"ignore": dotted(path)}, self.request),
                self.place,
            )
        if "start" in self.roles or "segment" in self.roles:
            self._give("length", self._facts("length"))
            self._give("frames", self._facts("frames"))

    def _infer_times(self) -> None:
        columns = self.request.columns
        has_rate = bool("fps" in self.roles or columns.fps or columns.unit)
        has_rate |= bool(self._facts("length") and self._facts("frames"))
        readable = [p for p in self.free if has_rate or unit_in(p[-1]) != "frames"]
        near = [path for path in readable if self.is_near(path)]
        inside = [p for p in readable if len(p) > 1 and rank("segment", p[-2]) < UNNAMED]
        inside = [p for p in inside if self.is_near(p[:-1]) and not self.unread_beside(p)]
        for among in (near, inside):
            among = [p for p in among if _plainly_timed(p) or mostly(_is_timed, self.fields[p])]
            starts, ends = (self._by_name(role, among) for role in ("start", "end"))
            if starts and ends:
                self._give("start", starts)
                self._give("end", ends)
            elif starts and (lengths := self._segment_lengths(starts[0])):
                self._give("start", starts)
                self._give("duration", lengths)
            else:
                self._give("start", list(filter(_plainly_timed, starts)))
                self._give("end", list(filter(_plainly_timed, ends)))
        timed = [path[:-1] for path in self.roles.get("start", ())]
        spans = [
            path
            for path in near
            if rank("segment", path[-1]) < UNNAMED
            and (path[:-1] not in timed or path[-1] == "timestamps")
            and (mostly(holds_spans, self.fields[path]) or not sample(self.fields[path]))
            # Under `time`, a text such as 10:00-10:30 may be the time of day.
            and not (heading_key(path[-1]) == "time" and isinstance(self.fields[path][0], str))
        ]
        filled = [path for path in spans if sample(self.fields[path])]
        in_seconds = [path for path in filled if not unit_in(path[-1])]
        self._give("segment", self._by_name("segment", in_seconds or filled or spans))

    def _segment_lengths(self, start: Path) -> list[Path]:
        """A `duration` beside a start with no end, unless it may be the whole video's."""
        for path in self.free:
            if path[:-1] == start[:-1] and rank("length", path[-1]) < UNNAMED:
                pairs = zip(self.fields[start], self.fields[path], strict=False)
                if any((positive(at) or 0) >= (positive(length) or 1e99) for at, length in pairs):
                    return [path]
        return []


def _is_text(name: str) -> bool:
    return rank("caption", name) in (0, 1, 2, ANSWER)


def _plainly_timed(path: Path) -> bool:
    return min(rank("start", path[-1]), rank("end", path[-1])) < TERSE


def _is_timed(value: Any) -> bool:
    return is_time(value[0] if isinstance(value, list) else value)


def _first(value: Any) -> str:
    return str(value[0] if value and isinstance(value, list) else value)


def clash(keys: Iterable[object], values: Sequence[str]) -> int | None:
    """The first row whose key has already come with another value."""
    seen: dict[object, str] = {}
    pairs = enumerate(zip(keys, values, strict=False))
    return next(
        (n for n, (key, each) in pairs if each and seen.setdefault(key, each) != each), None
    )
