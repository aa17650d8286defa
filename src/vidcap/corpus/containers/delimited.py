"""Text with a row on each line: CSV, TSV and the like, or cells parted by spaces."""

import csv
import re
from contextlib import suppress
from typing import Any

from vidcap.config.annotations import Columns
from vidcap.corpus.containers.base import Request, Table, list_of_videos
from vidcap.corpus.containers.grid import (
    HEADER_WITHIN,
    Row,
    find_header,
    guess_header,
    headed_table,
    headless_table,
    implied_columns,
    note_preamble,
)
from vidcap.corpus.document import Document, UnknownLayoutError
from vidcap.corpus.names import VIDEO_EXTENSIONS, base_name, sidecar_stem
from vidcap.corpus.values import is_file, word_count
from vidcap.errors import VidcapError

DELIMITERS = ("\t", ";", ",", "|")
_KINDS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV", "|": "text with bars"}
_TIME = r"(-?\d[\d.:]*)"
_FILE = rf"[^\s,;|]+(?i:{'|'.join(map(re.escape, sorted(VIDEO_EXTENSIONS)))})"
_MARK = r"(?:#{2,}|::+|\|\|+)"
# A name, perhaps two times, and the caption. The last is too loose to be tried before delimiters.
_SPACED = (
    re.compile(rf"([^\s,;|]+) +{_TIME} +{_TIME}(?: *(?:{_MARK}|\t|: ) *| +(?=[^\W\d]))(.*)"),
    re.compile(rf"([^\s,;|#]+) *{_MARK} *{_TIME} *{_MARK} *{_TIME} *{_MARK} *(.*)"),
    re.compile(rf"([^\s,;|#]+) *{_MARK} *(.*)"),
    re.compile(rf"({_FILE})(?:#\d+\s|:? +(?![\s,;|]))(.*)"),
    re.compile(r"([\w./-]*\d[\w./-]*):? +(.*)"),
)
_UNQUOTED = re.compile(r"""([^\s,;|"]+),(?![ "'[{(])((?:[^,\t]|, )*)""")  # Later commas are prose.


def delimited_table(document: Document, request: Request) -> Table:
    """By a header if there is one, or else by what the cells look like."""
    starts = {delimiter: first_rows(document, delimiter) for delimiter in DELIMITERS}

    def under(header: Row, delimiter: str) -> Table:
        note_preamble(document, "line", starts[delimiter], header)
        rows = text_rows(document, delimiter, header[0] + 1)
        return headed_table(document, _KINDS[delimiter], "line", header, rows, request)

    for delimiter, rows in starts.items():
        if header := find_header(rows, request):
            return under(header, delimiter)
    guesses = [
        (header, delimiter)
        for delimiter, rows in starts.items()
        if (header := guess_header(rows, request))
    ]
    if not guesses and (table := _without_header(document, starts, request)):
        return table
    # Any first row serves as a header, so that a refusal can suggest a mapping.
    guesses = guesses or [
        (rows[0], each) for each, rows in starts.items() if rows and rows[0][1][1:]
    ]
    if not guesses:
        return Table(document, "text", [], [])
    try:
        table = under(*max(guesses, key=lambda guess: len(guess[0][1])))
    except VidcapError as error:  # It may be no table at all.
        raise UnknownLayoutError(str(error)) from error
    if not table.records:
        document.bad_rows.clear()
    return table if table.records else Table(document, "text", [], [])


def _without_header(
    document: Document, starts: dict[str, list[Row]], request: Request
) -> Table | None:
    lines = [line.strip() for line in document.text[:100_000].split("\n")]
    lines = [line for line in lines if line and not line.startswith("# ")][:HEADER_WITHIN]
    if not lines:
        return None
    own = rf"\S*{re.escape(base_name(sidecar_stem(document.name)))}(\.\w+)?(\t|[,;|#]\S| \d)"
    if document.is_sidecar and not re.match(own, lines[0]):
        return None  # It is a caption itself.

    def fits(pattern: re.Pattern[str]) -> bool:
        return sum(bool(pattern.fullmatch(line)) for line in lines) > 0.8 * len(lines)

    if pattern := next(filter(fits, _SPACED[:-1]), None):
        return _spaced_table(document, pattern)
    if all(map(_UNQUOTED.fullmatch, lines)) and any(", " in line for line in lines):
        return _spaced_table(document, _UNQUOTED)
    # A caption may hold any delimiter, so the true one is that which ends the name.
    fitting = [(each, rows) for each in DELIMITERS if (rows := _data(starts[each], request))]
    fitting.sort(key=lambda fit: (fit[0] != "\t", len(fit[1][0][1][0])))
    for delimiter, rows in fitting:
        implied = implied_columns(rows[0][1], request)
        if implied and not (delimiter == "," and _are_sentences(document, lines, request)):
            for line, (title, *_) in starts[delimiter]:
                if line < rows[0][0] and not title.startswith("# "):
                    document.warn(f'line {line}, "{title[:60]}", is taken for a title.')
            width = max(2, len(rows[0][1]))
            body = text_rows(document, delimiter, rows[0][0])
            return headless_table(
                document, _KINDS[delimiter], "line", width, implied, body, request
            )
    if document.named and fits(_SPACED[-1]) and (len(lines) > 1 or request.predictions):
        return _spaced_table(document, _SPACED[-1])
    if document.split and not request.predictions and all(map(is_name, lines)):
        return list_of_videos(document, "line", document.text.split("\n"))
    return None


def is_name(line: str) -> bool:
    """Whether a line holds a video's name and nothing else."""
    return bool(re.fullmatch(r"[^\t,;|]+" if is_file(line) else r"[\w/\\-]+", line.strip()))


def _data(rows: list[Row], request: Request) -> list[Row]:
    """The rows after any title, if they are nearly all of one width."""
    for index, (_, (first, *rest)) in enumerate(rows):
        known = request.is_clip(first) or request.is_clip("".join(first.split()[:1]))
        if not first.startswith("# ") and (known or any(map(str.strip, rest))):
            widths = [len(cells) for _, cells in rows[index:]]
            if request.predictions:
                return rows[index:] if max(widths) > 1 else []
            alike = widths[0] > 1 and widths.count(widths[0]) > 0.8 * len(rows)
            return rows[index:] if alike else []
    return []


def _are_sentences(document: Document, lines: list[str], request: Request) -> bool:
    """Whether the commas are those of prose: "On a balcony, a woman reads" names no video."""
    openings, _, rests = zip(*(line.partition(",") for line in lines), strict=True)
    if any(is_file(each) or request.is_clip(each) for each in openings):
        return False
    if not all(rest.startswith(" ") for rest in rests if rest):
        return False
    adverbs = all(each.replace(" ", "").isalpha() and each[0].isupper() for each in openings)
    clauses = any(word_count(each) > 2 for each in openings)
    return clauses or (adverbs and document.name.lower().endswith(".txt"))


def _spaced_table(document: Document, pattern: re.Pattern[str]) -> Table:
    implied = Columns(video="1", caption=("2",))
    if pattern.groups == 4:
        implied = Columns(video="1", start="2", end="3", caption=("4",))
    table = Table(document, "lines without a header", [], [], implied=implied)
    for number, line in enumerate(map(str.strip, document.text.split("\n")), 1):
        if match := pattern.fullmatch(line):
            table.places.append(f"line {number}")
            table.records.append(dict(zip("1234", match.groups(), strict=False)))
        elif line and not line.startswith("# "):
            problem = f'"{line[:60]}" does not fit the other lines. Mend it.'
            document.leave_out(problem, f"line {number}")
    return table


def first_rows(document: Document, delimiter: str) -> list[Row]:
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


def text_rows(document: Document, delimiter: str, first_line: int) -> list[Row]:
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
