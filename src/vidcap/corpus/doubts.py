"""Signs that fields were misunderstood. Each comes with the mapping that would mend it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from operator import lt
from typing import Any

from vidcap.corpus.document import BadRowError
from vidcap.corpus.headings import TEXT, has_word, names, suggests, unit_in
from vidcap.corpus.roles import CLIP, Roles
from vidcap.corpus.splits import is_split
from vidcap.corpus.times import holds_spans, is_span, is_time, positive
from vidcap.corpus.unnest import Field, rows_of, tree_of
from vidcap.corpus.values import first, is_file

_NO_END = "ITS_END"
Guess = dict[str, Any]  # A mapping for `columns`.


def check_merging(roles: Roles) -> None:
    """Refuse to merge captions that an unread time, frame number or name tells apart."""
    free = [] if roles.wanted.columns.video else roles.unread
    named = [f for f in free if names("video", f.key) or names("part", f.key) or f.mostly(is_file)]
    clips = [{"video": field} for field in named if not field.mostly(holds_spans)]
    for what, guesses in (("times", list(_times(roles))), ("the names of clips", clips)):
        suspects = [[f for f in map(guess.get, CLIP) if isinstance(f, Field)] for guess in guesses]
        ignore = [*roles.wanted.columns.ignore, *{f: 0 for each in suspects for f in each}]
        for guess, fields in zip(guesses, suspects, strict=True):
            if all(merged := [_merged(roles, field) for field in fields]):
                how = "add a field with each one's end, and " * (guess.get("end") == _NO_END)
                raise roles.listing.error(
                    f'"{fields[0]}" looks like {what}, and tells apart captions of {merged[0]} '
                    f"that would be merged into one clip.\nTo read it, {how}use "
                    f"{roles.wanted.to_paste(**guess)}.\nIf they do describe one clip, use "
                    f"{roles.wanted.to_paste(ignore=ignore)}."
                )


def _merged(roles: Roles, field: Field) -> str | None:
    """The first clip among whose captions a field differs, if there is one."""
    role, seen = "other segment" if field.mostly(holds_spans) else "other", dict[str, str]()
    tree = tree_of({each: roles.get(each, []) for each in (*CLIP, "caption")} | {role: [field]})
    for item in roles.listing.items.values():
        with suppress(BadRowError):
            for row in rows_of(item, tree, roles.style.texts):
                clip, value = str([*map(row.get, CLIP)]), str(row.get(role, ""))
                if row.get("caption") and value and seen.setdefault(clip, value) != value:
                    return f'"{str(row.get("video"))[:60]}"'
    return None


def _times(roles: Roles) -> Iterator[Guess]:
    """Spans, named edges and moments, and last any two numbers of which the second is larger."""

    def rest(field: Field) -> Guess:
        rate = {"fps": 30} if unit_in(field.key) == "frames" and "fps" not in roles else {}
        return ({"caption": texts[0]} if (texts := roles.texts_beside(field)) else {}) | rate

    if roles.wanted.columns.start or roles.wanted.columns.segment:
        return
    free = [f for f in roles.unread if unit_in(f.key) or not has_word("no time", f.key)]
    yield from ({"segment": field} | rest(field) for field in free if field.mostly(_rises))
    # A huge number says when something was labelled.
    numbers = [f for f in free if f.mostly(lambda v: is_time(first(v)) and _number(v) < 1e8)]
    edges = [field for field in numbers if has_word("edge", field.key)]
    for field in edges + [each for each in numbers if names("moment", each.key)]:
        beside = [f for f in roles.unread if f.parent == field.parent and f is not field]
        ends = [{"end": each} for each in beside if each in edges]
        ends += [{"duration": each} for each in beside if suggests("length", each.key)]
        yield {"start": field} | first(ends or [{"end": _NO_END}]) | rest(field)
    for a, b in pairwise(free):
        if a in numbers and b in numbers and a.parent == b.parent and _counts(a) <= _counts(b):
            rising = list(map(lt, map(_number, a.values[:500]), map(_number, b.values)))
            if sum(rising) >= 0.95 * len(rising):
                yield {"start": a, "end": b} | rest(a)


def _number(value: Any) -> float:
    return positive(first(value)) or 0


def _counts(field: Field) -> bool:
    """Whether it only numbers the rows."""
    steps = [_number(b) - _number(a) for a, b in pairwise(field.values[:500])]
    return 2 * steps.count(1) > len(steps)


def _rises(value: Any) -> bool:
    """Whether this is a span that ends after it starts, or a list of them."""
    span = value if is_span(value) else first(value)
    return is_span(span) and (isinstance(span, str) or _number(span[0]) < _number(span[1]) < 1e8)


def doubts(roles: Roles, count: int) -> Iterator[str]:
    """Of the fields that were left unread, and of those that gave so many captions."""
    captions = [] if roles.wanted.columns.caption else roles.get("caption", [])

    def unread(field: Field, what: str, **guess: Any) -> str:
        advice = f"To read it, use {roles.wanted.to_paste(**guess)}; if not, `ignore` it there."
        return f'"{field}" is not read, but looks like {what}. {advice}'

    for field in roles.unread:
        key, is_about = field.key, has_word("about", field.key)
        is_text = field.rank("caption") <= TEXT or (has_word("caption", key) and not is_about)
        is_truth = (has_word("reference", key) or key in ("label", "labels")) and field.has_words()
        is_part = has_word("split", key) and not is_about
        if is_truth and any(
            has_word("prediction", f.key) or f.key == "assistant" for f in captions
        ):
            yield unread(field, f'the references, unlike "{captions[0]}"', caption=field)
        elif captions and is_text and roles.is_near(field) and not has_word("asker", *field.path):
            yield unread(field, "captions", caption=[*captions, field])
        elif "split" not in roles and (is_part or field.mostly(is_split)):
            yield unread(field, "a split", split=field)
    for guess in _times(roles):
        field = guess.get("segment") or guess["start"]
        # Beside the times that were read, only those that count from the video's start matter.
        matters = not roles.is_timed or (has_word("video", field.key) and not unit_in(field.key))
        if matters and ("segment" in guess or has_word("edge", field.key)):
            yield unread(field, "times", **guess)
            break
    for field in captions[:1]:
        if has_word("prediction", field.key) and not any(f.has_words() for f in roles.unread):
            yield f'"{field}" is read as references, but is named like a model\'s predictions.'
        if "assistant" in field.path and count > 1.1 * len(roles.listing.items):
            yield "its chats have several answers, each read as a caption. Remove any others."
        if mark := roles.style.possible_separator():
            use = roles.wanted.to_paste(separator=mark)
            yield f'each "{field}" is read as one caption. If they hold several, use {use}.'
        if field.key.isdigit() and roles.listing.header and isinstance(field.values[0], str):
            role_of = {each: role for role, fields in roles.items() for each in fields}
            order = ", ".join(role_of.get(each, "(ignored)") for each in roles.fields)
            yield f"it has no header, so it is read as: {order}."
