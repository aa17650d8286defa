"""MSVD in all its forms: the raw CSV, `sents_*`, AllVideoDescriptions, the mapping, the lists.

vid1 to vid1970 are the names of the released clips in ASCII order, and the standard split cuts
that order after 1200 and 1300. So a clip's number tells its split, and so does its name.
"""

import re
from collections.abc import Iterator, Sequence

from vidcap.config.annotations import FormatSettings
from vidcap.corpus.clips import Split
from vidcap.corpus.containers import listings
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.headings import heading_key
from vidcap.corpus.listing import Wanted

CLIPS, LAST_TRAIN, LAST_VAL = 1970, 1200, 1300
FIRST_VAL_NAME, FIRST_TEST_NAME = "bQJQGoJF7_k_162_169", "eyhzdC936uk_15_27"

_NAME = r"([\w-]{11}_(?:0|[1-9]\d*)_[1-9]\d*)(?:\.avi)?"  # YouTube id, start, end.
_NUMBER = r"(vid[1-9]\d{0,3})"
_LINES = {
    "mapping": re.compile(rf"{_NAME}\s+{_NUMBER}"),
    "list": re.compile(rf"{_NAME}()"),
    "sents": re.compile(rf'"?{_NUMBER}"?(?:[\s,;]+(.*)|$)', re.IGNORECASE),
    "descriptions": re.compile(rf'"?{_NAME}"?(?:[\s,;]+(.*)|$)'),
}
_MORE_COLUMNS = re.compile(r'\t.*\t|^[^\s,;]+[,;].*[,;]"?\w+"?$')
_CSV_COLUMNS = ("videoid", "start", "end", "language", "description")
_CAPTION_FORMS = ("sents", "descriptions", "csv")  # The first is what published scores use.
_FIELDS = {
    "mapping": {"video": "the first word", "id": "the second"},
    "list": {"video": "each line", "split": "the file's name"},
    "sents": {"id": "the first word", "caption": "the rest of the line"},
    "descriptions": {"video": "the first word", "caption": "the rest of the line"},
    "csv": {"video": "VideoID, Start and End", "caption": "Description, if in English"},
}


def is_msvd_name(name: str) -> bool:
    return bool(re.fullmatch(f"{_NAME}|{_NUMBER}", name))


class Msvd:
    official_splits = True

    def __init__(self, settings: FormatSettings) -> None:
        self.settings = settings

    def recognises(self, document: Document) -> bool:
        return _form(document) is not None

    def read(self, documents: Sequence[Document]) -> Iterator[Entry]:
        forms: dict[str, list[Entry]] = {form: [] for form in (*_LINES, "csv")}
        for document in documents:
            form = _form(document)
            if form is None:
                raise document.error("this is none of MSVD's files. Check the `format` setting.")
            document.describe(f"MSVD's {form} file", _FIELDS[form])
            forms[form] += _csv_entries(document) if form == "csv" else _entries(document, form)
        first = next((each for each in documents if _form(each) in _CAPTION_FORMS), None)
        if first is None:
            raise documents[0].error("it names MSVD's clips. Add a file with their captions.")

        numbers = _numbers(forms)
        forms["sents"] = _named(forms, numbers, first)
        listed = {entry.video: entry.split for entry in forms["list"]}
        chosen: dict[str, str] = {}  # The forms hold the same captions, so a clip takes just one.
        for form in _CAPTION_FORMS:
            for entry in forms[form]:
                name = entry.video
                released = len(numbers) < CLIPS or name in numbers
                if released and chosen.setdefault(name, form) == form:
                    number = entry.alias or numbers.get(name)
                    yield entry._replace(
                        split=listed.get(name) or standard_split(number or name),
                        group=None if name == number else name[:11],
                        alias=number,
                    )
        if len(chosen) > CLIPS:
            first.warn(
                f"it has {len(chosen)} clips, of which MSVD released {CLIPS}; it does not say "
                "which. The others will count as missing videos. Add youtube_mapping.txt to leave "
                "them out."
            )
        elif len(chosen) < CLIPS:
            first.warn(
                f"read as {len(chosen)} of MSVD's {CLIPS} clips, each in its standard split. "
                "If this is other data, set `format: table`."
            )


def standard_split(name: str) -> Split:
    if re.fullmatch(_NUMBER, name):
        rank = int(name.removeprefix("vid"))
        return "train" if rank <= LAST_TRAIN else "val" if rank <= LAST_VAL else "test"
    return "train" if name < FIRST_VAL_NAME else "val" if name < FIRST_TEST_NAME else "test"


def _numbers(forms: dict[str, list[Entry]]) -> dict[str, str]:
    """From name to vidN: by the mapping, or by the order of the names if all of them are here."""
    if forms["mapping"]:
        return {entry.video: entry.captions[0] for entry in forms["mapping"]}
    for form in ("list", "descriptions", "csv"):
        names = sorted({entry.video for entry in forms[form]})
        if len(names) == CLIPS:
            return {name: f"vid{rank}" for rank, name in enumerate(names, 1)}
    return {}


def _named(forms: dict[str, list[Entry]], numbers: dict[str, str], first: Document) -> list[Entry]:
    """The entries of `sents_*`, under their clips' names where those can be known."""
    names = {number: name for name, number in numbers.items()}
    if unknown := next((entry for entry in forms["sents"] if entry.video not in names), None):
        problem = f"nothing tells which clip {unknown.video} is"
        if names or forms["descriptions"] or forms["csv"]:
            raise first.error(f"{problem} ({unknown.where}). Add the whole youtube_mapping.txt.")
        first.warn(f"{problem}. Add youtube_mapping.txt, unless the videos are named so too.")
    return [
        entry._replace(video=names.get(entry.video, entry.video), alias=entry.video)
        for entry in forms["sents"]
    ]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            yield number, line


def _form(document: Document) -> str | None:
    line = next(_lines(document.text[:100_000]), (0, ""))[1]
    form = next((form for form, pattern in _LINES.items() if pattern.fullmatch(line)), None)
    if form in ("sents", "descriptions") and _MORE_COLUMNS.search(line):
        return None  # A user's table, with further columns.
    headings = "" if document.json else heading_key(document.text[:5_000])
    return form or ("csv" if all(key in headings for key in ("workerid", *_CSV_COLUMNS)) else None)


def _entries(document: Document, form: str) -> Iterator[Entry]:
    split = document.split if form == "list" else None
    for number, line in _lines(document.text):
        match = _LINES[form].fullmatch(line)
        if not match or (form == "sents" and int(match[1][3:]) > CLIPS):
            raise document.error(
                f'"{line[:60]}" does not fit the MSVD lines above it. Mend it, or set '
                "`format: table` if this is other data.",
                f"line {number}",
            )
        video, caption = match[1].lower() if form == "sents" else match[1], match[2] or ""
        if quoted := re.fullmatch(r'"((?:[^"]|"")*)"', caption):  # By a spreadsheet.
            caption = quoted[1].replace('""', '"')
        yield Entry(video, [caption], split, file=document.name, place=f"line {number}")


def _csv_entries(document: Document) -> Iterator[Entry]:
    for place, item in listings(document, Wanted())[0].items.items():
        row = {heading_key(key): cell.strip() for key, cell in item.items()}
        video, start, end, language, caption = (row.get(key, "") for key in _CSV_COLUMNS)
        if language.lower() in ("", "english"):
            # Start and End are part of the clip's name: the released files are already cut.
            name = "_".join([video, *(re.sub(r"[.,]0+$", "", time) for time in (start, end))])
            if not re.fullmatch(_NAME, name):
                problem = "A spreadsheet may have changed it: use the file as it was downloaded."
                raise document.error(f'"{name}" is no name of MSVD\'s. {problem}', place)
            yield Entry(name, [caption], file=document.name, place=place)
