"""Infer from a table's cells what its headings leave open."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from vidcap.corpus.columns import SPAN, Columns, heading_key
from vidcap.corpus.document import Document
from vidcap.corpus.names import without_extension
from vidcap.corpus.splits import SPLIT_NAMES

Rows = Sequence[Sequence[str]]
_ADVICE = {
    "caption": "If it holds captions, name it caption2.",
    "split": "If it holds the split, name it `split`.",
    "start": "For segments, give `start` and `end` in seconds.",
}
_RANGE = re.compile(r"\d\W*?\s*(-|\u2013|to|, )\D*\d")
_NO_FILE = re.compile(r".*[/\\]|https?://.*")


def infer_columns(header: Columns, rows: Rows, document: Document, place: str) -> Columns:
    """The columns to read. Ambiguous ones are refused, and likely ones left unread warned of."""
    header.check(document, place)
    roles, doubtful = dict(header.roles), dict(header.doubtful)
    if header.other_ids:
        roles["video"] = [_video_column(header, rows, document, place)]
    read = {index for indices in roles.values() for index in indices}
    for index, key in enumerate(map(heading_key, header.headings)):
        if index in read:
            continue
        values = set(_column(rows, index)) - {""}
        splits = {value for value in values if value.lower() in SPLIT_NAMES}
        if splits and "split" not in roles:
            if key in ("dataset", "data", "fold") or doubtful.get(index) == "split":
                roles["split"] = [index]
                doubtful.pop(index, None)
            elif splits == values:
                doubtful[index] = "split"
        elif "start" not in roles and SPAN.fullmatch(key) and any(map(_is_range, values)):
            doubtful[index] = "start"
    for index, role in sorted(doubtful.items()):
        document.warn(f'"{header.headings[index]}" is not read. {_ADVICE[role]}')
    return replace(header, roles=roles)


def _video_column(header: Columns, rows: Rows, document: Document, place: str) -> int:
    """The likeliest column, unless it holds folders or clip numbers. It may merge no videos."""
    (first,) = header.roles["video"]
    key, names = heading_key(header.headings[first]), _column(rows, first)
    times = [_column(rows, header.roles[r][0]) for r in ("start", "end") if r in header.roles]
    given = set(names) - {""}
    files = any(without_extension(name) != name for name in given)
    numbered = key.startswith("clip") and all(map(str.isdigit, given))
    for other in header.other_ids:
        other_key, ids = heading_key(header.headings[other]), _column(rows, other)
        if not files and all(map(_NO_FILE.fullmatch, given)):
            if _clash(ids, names) is None:
                return other
        elif other_key in ("id", "name", "key"):
            continue  # These may well count the rows.
        elif numbered and times:
            return other
        by_segment = files or other_key.startswith("clip")
        row = _clash(zip(names, *times, strict=True) if by_segment else names, ids)
        if row is None:
            continue
        if not files and (numbered or key.endswith("path")) and _clash(ids, names) is None:
            return other
        raise document.error(
            f'"{header.headings[first]}" and "{header.headings[other]}" could both be the video, '
            f'and they disagree: "{names[row][:60]}" goes with "{ids[row][:60]}" and with another. '
            "Keep one column that names each video's file, and rename the other.",
            place,
        )
    return first


def _clash(keys: Iterable[object], values: list[str]) -> int | None:
    """The first row whose key has already come with another value."""
    seen: dict[object, str] = {}
    pairs = enumerate(zip(keys, values, strict=True))
    return next(
        (n for n, (key, each) in pairs if each and seen.setdefault(key, each) != each), None
    )


def _column(rows: Rows, index: int) -> list[str]:
    return [cells[index].strip() if index < len(cells) else "" for cells in rows]


def _is_range(value: str) -> bool:
    return bool(_RANGE.search(value)) and not re.match(r"\d+-\d+-\d+", value)  # Not a date.
