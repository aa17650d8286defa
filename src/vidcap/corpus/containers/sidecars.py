"""Captions that name no video themselves: a file for each video, or two lists line for line."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from vidcap.corpus.containers import tables
from vidcap.corpus.containers.base import Record, Request, Table
from vidcap.corpus.containers.delimited import is_name
from vidcap.corpus.document import Document
from vidcap.corpus.headings import UNNAMED, VAGUE, best_rank, rank
from vidcap.corpus.names import SUBTITLE_EXTENSIONS, SUBTITLE_LANGUAGE, sidecar_stem
from vidcap.corpus.values import is_file, is_prose

_PLAIN = (".txt", ".caption")
_TIMED = re.compile(
    r"\[?(?P<start>\d[\d.:]*)(\s*(-|-->)\s*|[\s,]+)(?P<end>\d[\d.:]*)]?[\s,]+(?P<caption>.*)"
)


def parallel_lists(documents: Sequence[Document]) -> Iterator[tuple[Table, Document]]:
    """For each list of videos with a list of captions beside it: their table, and that list."""
    folders = defaultdict(list)
    for document in documents:
        if document.name.lower().endswith(".txt") and not document.is_sidecar:
            folders[PurePosixPath(document.name).parent, document.split].append(document)
    for files in folders.values():
        if not 2 <= len(files) <= 5:
            continue
        lines = {file: file.text.rstrip().split("\n") for file in files if file.json is None}
        names = [file for file in lines if all(is_name(x) for x in lines[file] if x.strip())]
        names = [file for file in names if file.text.strip()]
        texts = [file for file in lines if file not in names and _lists_captions(lines[file])]
        if len(names) != 1 or not texts:
            continue
        videos, known = lines[names[0]], {x.strip() for x in lines[names[0]]} - {""}
        # A file that names the videos itself needs no list.
        texts = [f for f in texts if known.isdisjoint(x.split(",")[0] for x in lines[f][0].split())]
        named = [file for file in texts if rank("caption", PurePosixPath(file.name).stem) < UNNAMED]
        fitting = [file for file in texts if len(lines[file]) == len(videos)]
        if len(texts := named or fitting) == 1:
            yield line_for_line(names[0], texts[0]), names[0]


def line_for_line(names: Document, texts: Document) -> Table:
    videos, captions = (
        each.json if isinstance(each.json, list) else each.text.removesuffix("\n").split("\n")
        for each in (names, texts)
    )
    filled = [
        max((n for n, x in enumerate(each, 1) if x), default=0) for each in (videos, captions)
    ]
    if not filled[1] <= filled[0] <= len(captions):  # The last caption may be empty.
        raise texts.error(
            f"it has {filled[1]} lines, but {names.name} has {filled[0]}. Give each video one "
            "line in both."
        )
    table = Table(texts, f"lines, paired with those of {names.name}", [], [], split=texts.split)
    for number, (video, caption) in enumerate(zip(videos, captions, strict=False), 1):
        if f"{video}{caption}".strip():
            table.places.append(f"line {number}")
            table.records.append({"video": video, "caption": caption})
    return table


def _lists_captions(lines: list[str]) -> bool:
    first = (line.replace(",", " ").replace(";", " ").split()[:1] for line in lines[:50])
    tabular = any(map(is_file, (word for words in first for word in words))) or "\t" in lines[0]
    return is_prose(lines) and not tabular and not Request().is_complete(lines[0].split(","))


def sidecars(
    documents: Sequence[Document], request: Request
) -> tuple[Table, list[Document]] | None:
    """One table of the files that are named after videos, and those files.

    Of plain text, tables and subtitles, it takes the first kind that there is.
    """
    subtitles = [each for each in documents if is_subtitles(each)]
    others = [each for each in documents if not is_subtitles(each)]
    plain = [each for each in others if each.name.lower().endswith(_PLAIN) and each.json is None]
    beside = [each for each in plain if each.is_sidecar]
    if not beside and len(plain) > 1:  # The videos are elsewhere.
        beside = [each for each in plain if is_prose([each.text.strip()])]
        beside = beside if 2 * len(beside) > len(plain) else []
    tabular = [each for each in others if each.is_sidecar and each not in plain]
    for kind, files, records in (
        ("a text file for each video", beside, _text),
        ("a file of records for each video", tabular, _records),
        ("subtitles", _in_english(subtitles), _cues),
    ):
        if not files:
            continue
        folder = os.path.commonpath([os.path.dirname(os.path.abspath(f.name)) for f in files])
        shown = folder if os.path.isabs(files[0].name) else os.path.relpath(folder)
        table = Table(Document(shown, b""), kind, [], [])
        for file in files:
            name = os.path.abspath(file.name).removeprefix(folder).lstrip("/")
            told = {"split": file.folder_split} if file.folder_split else {}
            for place, record in records(file, request):
                table.places.append(f"{name}, {place}" if place else name)
                table.records.append({**told, **record, "video": sidecar_stem(name)})
        return table, files
    return None


def is_subtitles(document: Document) -> bool:
    return document.name.lower().endswith(SUBTITLE_EXTENSIONS)


def _text(document: Document, request: Request) -> Iterator[tuple[str, Record]]:
    lines = {n: line for n, line in enumerate(document.text.split("\n"), 1) if line.strip()}
    timed = {n: match for n, line in lines.items() if (match := _TIMED.fullmatch(line.strip()))}
    if lines and len(timed) == len(lines):  # As Audacity, ELAN and Whisper write labels.
        yield from ((f"line {n}", match.groupdict()) for n, match in timed.items())
    else:
        yield "", {"caption": document.text.strip()}


def _records(document: Document, request: Request) -> Iterator[tuple[str, Record]]:
    if isinstance(document.json, dict):
        yield "", {k: v for k, v in document.json.items() if best_rank("video", [k]) > VAGUE}
    elif isinstance(document.json, list) and is_prose(document.json):
        yield "", {"caption": document.json}
    else:
        document.bad_rows.clear()  # They were noted when it was tried as a file by itself.
        for table in tables(document, request):
            yield from zip(table.places, table.records, strict=True)


def _in_english(subtitles: list[Document]) -> list[Document]:
    """One file for each video: the English one, or else one that names no language."""

    def preference(document: Document) -> int:
        language = SUBTITLE_LANGUAGE.search(document.name)
        return 1 if not language else 0 if language[1] in ("en", "eng") else 2

    chosen: dict[str, Document] = {}
    for document in sorted(subtitles, key=preference):
        chosen.setdefault(sidecar_stem(document.name), document)
    return list(chosen.values())


def _cues(document: Document, request: Request) -> Iterator[tuple[str, Record]]:
    import pysubs2

    try:
        cues = pysubs2.SSAFile.from_string(document.text, document.name[-3:].lower())
    except (pysubs2.Pysubs2Error, ValueError, IndexError, KeyError, TypeError) as error:
        raise document.error(f"these subtitles cannot be read ({error}). Check them.") from error
    if len(cues) < document.text.count("-->") or (document.text.strip() and not cues):
        raise document.error(
            "a cue's times cannot be read. Write them as 00:00:01,500 --> 00:00:04,000, with a "
            "full stop for the comma in WebVTT."
        )
    for number, cue in enumerate(cues, 1):
        # A blank line ends a cue, but pysubs2 adds the next one's name, or a note, to its text.
        if not cue.is_comment and (text := html.unescape(cue.plaintext.partition("\n\n")[0])):
            times = {"start": cue.start / 1000, "end": cue.end / 1000}
            yield f"cue {number}", {"caption": " ".join(text.split()), **times}
