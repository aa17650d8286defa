"""Captions that name no video themselves: a file for each video, or two lists line for line."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from vidcap.corpus.containers import listings
from vidcap.corpus.containers.delimited import is_name
from vidcap.corpus.containers.subtitles import is_subtitles, read_cues
from vidcap.corpus.document import Document
from vidcap.corpus.headings import suggests
from vidcap.corpus.listing import Item, Listing, Wanted
from vidcap.corpus.names import SUBTITLE_LANGUAGE, sidecar_stem
from vidcap.corpus.values import is_file, is_prose

_PLAIN = (".txt", ".caption")
_TIMED = re.compile(
    r"\[?(?P<start>\d[\d.:]*)(\s*(-|-->)\s*|[\s,]+)(?P<end>\d[\d.:]*)]?[\s,]+(?P<caption>.*)"
)


def parallel_lists(documents: Sequence[Document]) -> Iterator[tuple[Listing, Document]]:
    """For each list of videos with a list of captions beside it: their listing, and that list."""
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
        named = [file for file in texts if suggests("caption", PurePosixPath(file.name).stem)]
        fitting = [file for file in texts if len(lines[file]) == len(videos)]
        if len(texts := named or fitting) == 1:
            yield line_for_line(names[0], texts[0]), names[0]


def line_for_line(names: Document, texts: Document) -> Listing:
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
    items = {
        f"line {number}": {"video": video, "caption": caption}
        for number, (video, caption) in enumerate(zip(videos, captions, strict=False), 1)
        if f"{video}{caption}".strip()
    }
    return Listing(texts, f"lines, paired with those of {names.name}", items, split=texts.split)


def _lists_captions(lines: list[str]) -> bool:
    first = (line.replace(",", " ").replace(";", " ").split()[:1] for line in lines[:50])
    tabular = any(map(is_file, (word for words in first for word in words))) or "\t" in lines[0]
    return is_prose(lines) and not tabular and not Wanted().is_under(lines[0].split(","))


def sidecars(
    documents: Sequence[Document], wanted: Wanted
) -> tuple[Listing, list[Document]] | None:
    """One listing of the files that are named after videos, and those files.

    Of plain text, tables and subtitles, it takes the first kind that there is.
    """
    subtitles = [each for each in documents if is_subtitles(each)]
    others = [each for each in documents if not is_subtitles(each)]
    own = {e for e in others if e.is_sidecar or wanted.is_clip(sidecar_stem(e.name))}
    plain = [each for each in others if each.name.lower().endswith(_PLAIN)]
    if wanted.predictions:  # None may be dropped, whatever it holds.
        texts = plain if own.intersection(plain) or not (own or subtitles) else []
    else:
        plain = [each for each in plain if each.json is None]
        texts = [each for each in plain if each in own]
        if not texts and plain[1:] and is_prose([each.text.strip() for each in plain]):
            # The videos are elsewhere. A short caption is one line, and a list of names is not.
            texts = [e for e in plain if is_prose([e.text]) or e.text.strip().count("\n") == 0]
    for kind, files, items in (
        ("a text file for each video", texts, _text),
        ("a file of records for each video", [each for each in others if each in own], _items),
        ("subtitles", _in_english(subtitles), _cues),
    ):
        if not files:
            continue
        folder = os.path.commonpath([os.path.dirname(os.path.abspath(f.name)) for f in files])
        shown = folder if os.path.isabs(files[0].name) else os.path.relpath(folder)
        listing = Listing(Document(shown, b""), kind, {})
        for file in files:
            name = os.path.abspath(file.name).removeprefix(folder).lstrip("/")
            told = {"split": file.folder_split} if file.folder_split else {}
            # All the predictions may lie in one of the folders that tell the videos apart.
            video, path = sidecar_stem(name), sidecar_stem(file.name)
            video = path if wanted.is_clip(path) and not wanted.is_clip(video) else video
            found = dict(items(file, wanted)) or (
                {"": {"caption": ""}} if wanted.predictions else {}
            )
            for place, item in found.items():
                listing.items[f"{name}, {place}" if place else name] = (
                    told | item | {"video": video}
                )
        return listing, files
    return None


def _text(document: Document, wanted: Wanted) -> Iterator[tuple[str, Item]]:
    lines = {n: line for n, line in enumerate(document.text.split("\n"), 1) if line.strip()}
    timed = {n: match for n, line in lines.items() if (match := _TIMED.fullmatch(line.strip()))}
    counts = wanted.predictions and len(lines) == 1 and re.match(r"\d+,? \d+,? ", document.text)
    if lines and len(timed) == len(lines) and not counts:  # As Audacity and Whisper write labels.
        yield from ((f"line {n}", match.groupdict()) for n, match in timed.items())
    else:
        yield "", {"caption": document.text.strip()}


def _items(document: Document, wanted: Wanted) -> Iterator[tuple[str, Item]]:
    if isinstance(document.json, dict):
        yield "", {key: value for key, value in document.json.items() if not suggests("video", key)}
    elif isinstance(document.json, list) and all(isinstance(c, str) for c in document.json):
        yield "", {"caption": document.json}
    else:
        for listing in listings(document, wanted):
            yield from listing.items.items()


def _cues(document: Document, wanted: Wanted) -> Iterator[tuple[str, Item]]:
    for number, (start, end, lines) in enumerate(read_cues(document), 1):
        if lines or wanted.predictions:
            yield f"cue {number}", {"caption": " ".join(lines), "start": start, "end": end}


def _in_english(subtitles: list[Document]) -> list[Document]:
    """One file for each video: the English one, or else one that names no language."""

    def preference(document: Document) -> int:
        language = SUBTITLE_LANGUAGE.search(document.name)
        return 1 if not language else 0 if language[1] in ("en", "eng") else 2

    chosen: dict[str, Document] = {}
    for document in sorted(subtitles, key=preference):
        chosen.setdefault(sidecar_stem(document.name), document)
    return list(chosen.values())
