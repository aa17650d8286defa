"""Text with a row on each line: CSV, TSV and the like, or cells parted by spaces."""

import csv
import re
from contextlib import suppress
from typing import Any

from vidcap.corpus.containers.grid import (
    HEADER_WITHIN,
    Line,
    above_data,
    grid_listing,
    likely_header,
    plain_header,
)
from vidcap.corpus.document import Document, UnknownLayoutError
from vidcap.corpus.headings import names, suggests
from vidcap.corpus.listing import Listing, Wanted, list_of_videos
from vidcap.corpus.names import VIDEO_EXTENSIONS, base_name, sidecar_stem
from vidcap.corpus.values import is_file, word_count
from vidcap.errors import VidcapError

DELIMITERS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV", "|": "text with bars"}
_TIME = r"(-?\d[\d.:]*)"
_FILE = rf"[^\s,;|]+(?i:{'|'.join(map(re.escape, sorted(VIDEO_EXTENSIONS)))})"
_MARK = r"(?:#{2,}|::+|\|\|+)"
_SPACED = (  # A name, perhaps two times, and the caption.
    rf"([^\s,;|]+) +{_TIME} +{_TIME}(?: *(?:{_MARK}|\t|: ) *| +(?=[^\W\d]))(.*)",
    rf"([^\s,;|#]+) *{_MARK} *{_TIME} *{_MARK} *{_TIME} *{_MARK} *(.*)",
    rf"([^\s,;|#]+) *{_MARK} *(.*)",
    rf"({_FILE})(?:#\d+\s|:? +(?![\s,;|]))(.*)",
)
_UNQUOTED = r"""([^\s,;|"]+),(?![ "'[{(])((?:[^,\t]|, )*)"""  # Later commas are prose.
_WORD_AND_TEXT = r"([\w./-]*\d[\w./-]*):? +(.*)"  # Too loose to be tried before delimiters.


def delimited_listing(document: Document, wanted: Wanted) -> Listing:
    """By a header if there is one, or else by what the lines look like."""
    starts = {delimiter: first_rows(document, delimiter) for delimiter in DELIMITERS}

    def grid(delimiter: str, header: Line | None) -> Listing:
        top = starts[delimiter]
        above = top[: top.index(header)] if header else above_data(top, wanted)
        rows = text_rows(document, delimiter, header[0] + 1 if header else top[len(above)][0])
        return grid_listing(document, DELIMITERS[delimiter], "line", above, header, rows, wanted)

    def fits(pattern: str, share: float = 0.8) -> bool:
        count = sum(bool(re.fullmatch(pattern, line)) for line in texts)
        return count > 0 and count >= share * len(texts)

    for delimiter, rows in starts.items():
        if header := plain_header(rows, wanted):
            return grid(delimiter, header)
    lines = [line.strip() for line in document.text[:100_000].split("\n")]
    lines = [line for line in lines if line and not line.startswith("# ")][:HEADER_WITHIN]
    texts = [line for line in lines if not wanted.is_clip(line)]  # The rest have empty captions.
    delimiter = (found := _delimiter(document, starts, wanted)) or ","
    header = likely_header(starts[delimiter], wanted)
    if not (header and (suggests("video", *header[1]) or names("caption", *header[1]))):
        own = rf"\S*{re.escape(base_name(sidecar_stem(document.name)))}(\.\w+)?(\t|[,;|#]\S| \d)"
        if not lines or (document.is_sidecar and not re.match(own, lines[0])):
            return Listing(document, "text", {})  # It is a caption itself.
        if pattern := next(filter(fits, _SPACED), None):
            return _spaced(document, pattern, wanted)
        if not header and fits(_UNQUOTED, 1) and any(", " in line for line in lines):
            return _spaced(document, _UNQUOTED, wanted)
    if header or (found and starts[found] != above_data(starts[found], wanted)):
        try:
            if (listing := grid(delimiter, header)).items:
                return listing
        except VidcapError as error:  # Under unknown headings, it may be no table at all.
            raise UnknownLayoutError(str(error)) if header else error from None
    if document.named and fits(_WORD_AND_TEXT) and (len(lines) > 1 or wanted.predictions):
        return _spaced(document, _WORD_AND_TEXT, wanted)
    if document.split and not wanted.predictions and all(map(is_name, lines)):
        return list_of_videos(document, "line", document.text.split("\n"))
    document.bad_rows.clear()
    return Listing(document, "text", {})


def is_name(line: str) -> bool:
    """Whether a line holds a video's name and nothing else."""
    return bool(re.fullmatch(r"[^\t,;|]+" if is_file(line) else r"[\w/\\-]+", line.strip()))


def _delimiter(document: Document, starts: dict[str, list[Line]], wanted: Wanted) -> str | None:
    """A caption may hold any delimiter, so the true one is that which ends the names."""
    lengths = {}
    for delimiter, rows in starts.items():
        openings = [cells[0] for _, cells in rows if cells[1:]]
        if not any(map(wanted.is_clip, openings)):
            if 2 * len(openings) <= len(rows):
                continue
            # "On a balcony, a woman reads" names no video.
            is_spaced = not re.search(
                rf"(?m)^[^{delimiter}\n]*[{delimiter}]\S", document.text[:9999]
            )
            if is_spaced and not any(map(is_file, openings)) and _are_phrases(document, openings):
                continue
        lengths[delimiter] = 0 if delimiter == "\t" else len(openings[-1])
    return min(lengths, key=lengths.__getitem__, default=None)


def _are_phrases(document: Document, openings: list[str]) -> bool:
    words = all(re.fullmatch(r"[A-Z][A-Za-z ]*|[a-z]+ [a-z]+", each) for each in openings)
    return any(word_count(each) > 2 for each in openings) or (
        words and document.name.lower().endswith(".txt")
    )


def _spaced(document: Document, pattern: str, wanted: Wanted) -> Listing:
    listing, form = Listing(document, "lines without a header", {}), re.compile(pattern)
    keys = ("video", "start", "end", "caption") if form.groups == 4 else ("video", "caption")
    for number, line in enumerate(map(str.strip, document.text.split("\n")), 1):
        if match := form.fullmatch(line):
            listing.items[f"line {number}"] = dict(zip(keys, match.groups(), strict=True))
        elif wanted.is_clip(line):
            listing.items[f"line {number}"] = {"video": line}
        elif line and not line.startswith("# "):
            problem = f'"{line[:60]}" does not fit the other lines. Mend it.'
            document.leave_out(problem, f"line {number}")
    return listing


def first_rows(document: Document, delimiter: str) -> list[Line]:
    """The rows where a header may be, each line by itself, since titles keep no quoting rules."""
    rows = []
    for number, line in enumerate(document.text[:100_000].split("\n"), 1):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if any(map(str.strip, cells)):
                rows.append((number, cells))
        if len(rows) == HEADER_WITHIN:
            break
    return rows


def text_rows(document: Document, delimiter: str, first_line: int) -> list[Line]:
    """The rows that are not blank, from a line on."""
    # A spreadsheet can leave a million empty rows at the end.
    last = document.text.find("\n", len(document.text.rstrip(f"\n {delimiter}")))
    lines = (document.text if last < 0 else document.text[:last]).split("\n")
    index, rows = first_line - 1, []

    def read_from(start: int) -> Any:
        rest = (lines[each] + "\n" for each in range(start, len(lines)))
        return csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)

    reader = read_from(index)
    while index < len(lines):
        problem, before = None, reader.line_num
        try:
            cells, taken = next(reader), reader.line_num - before
            if taken > 1 and _swallows(lines[index : index + taken], delimiter, len(cells)):
                problem = (
                    f"a quote runs on to line {index + taken}, over what look like other rows. "
                    "Remove the quote if it is a stray one, or else put the caption on one line."
                )
        except csv.Error as error:
            problem = (
                f"a quote is not closed, or a cell is far too long ({error}). Put quotes around "
                "the whole cell, and double those inside it."
            )
        if problem and delimiter != "\t":
            raise document.error(problem, f"line {index + 1}")
        if problem:  # Programs that write tabs mostly leave quotes as they are.
            cells, taken = [cell.lstrip(" ") for cell in lines[index].split("\t")], 1
            reader = read_from(index + 1)
        if "".join(cells).strip():
            rows.append((index + 1, cells))
        index += taken
    return rows


def _swallows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the later lines of one quoted row look like rows themselves."""
    mark = re.escape(delimiter)
    if delimiter != "\t" and not lines[0].partition(delimiter)[2].startswith(" "):
        mark += r"(?! |(?<=\d,)\d{3}\b(?!,))"  # Not as prose has it: "then, 1,000 more".
    first, *middle, last = (len(re.findall(mark, line)) >= max(1, width - 1) for line in lines)
    return any(middle) or (first and last)
