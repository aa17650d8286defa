"""The lines that `vidcap caption` prints, where more columns follow the caption."""

import re

from vidcap.config.annotations import Columns
from vidcap.corpus.document import Document
from vidcap.corpus.listing import Listing, Wanted
from vidcap.corpus.splits import SPLIT_NAMES
from vidcap.corpus.values import is_prose, mostly

_LINE = re.compile(
    r"(?P<video>[^\t]+\.\w+)\t(?:(?P<start>\d+\.\d{3})\t(?P<end>\d+\.\d{3})\t)?"
    r"(?P<caption>[^\t]*)(?P<score>\t-?\d+\.\d{4}(?=\t|$))?(?P<rest>\t.*)?"
)


def printed_listing(document: Document, wanted: Wanted) -> Listing | None:
    """They have no header, so the caption is known by its place. Of the N best, it is the first."""
    lines = {f"line {n}": x for n, x in enumerate(document.text.split("\n"), 1) if x.strip()}
    rows = {place: row for place, line in lines.items() if (row := _LINE.fullmatch(line))}
    if wanted.columns != Columns() or len(rows) < len(lines):
        return None
    captions = [row["caption"] for row in rows.values()]
    if not any(row["score"] or row["rest"] for row in rows.values()) or mostly(_is_fact, captions):
        return None
    first = next(iter(rows.values()))
    column, rest = 4 if first["start"] else 2, [row["rest"] for row in rows.values()]
    if mostly(re.compile("[A-Za-z]+").fullmatch, captions) and is_prose(rest):
        raise document.error(
            f"column {column} has single words, which may be captions or labels. Name the "
            f"captions' column, as in {wanted.to_paste(video=1, caption=column)}."
        )
    if is_prose(rest):
        document.warn(f"column {column} is scored, as in the lines of `vidcap caption`.")
    listing, seen = Listing(document, "the lines of `vidcap caption`", {}), set()
    keys = ("video", "start", "end") if first["start"] else ("video",)
    for place, row in rows.items():
        if not (row["score"] and row.group(*keys) in seen):
            listing.items[place] = {key: row[key] for key in (*keys, "caption")}
        seen.add(row.group(*keys))
    return listing


def _is_fact(cell: str) -> bool:
    """A number, an id or a split, as other tools put before the caption."""
    return cell.lower() in SPLIT_NAMES or bool(re.fullmatch(r"(?=.*\d)[!-~]+", cell))
