"""Captions that name no video themselves: a file for each video, or two lists line for line."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from vidcap.corpus.containers import listings
from vidcap.corpus.containers.subtitles import read_cues
from vidcap.corpus.document import Document
from vidcap.corpus.headings import suggests
from vidcap.corpus.listing import Item, Listing, Wanted, list_of
from vidcap.corpus.names import SUBTITLE_LANGUAGE, base_name, sidecar_stem
from vidcap.corpus.values import is_file, is_name, is_prose

_PLAIN = (".txt", ".caption")
_TIMED = re.compile(
    r"\[?(?P<start>\d[\d.:]*)(\s*(-|-->)\s*|[\s,]+)(?P<end>\d[\d.:]*)]?[\s,]+(?P<caption>.*)"
)


def parallel_lists(documents: Sequence[Document]) -> Iterator[tuple[Listing, Document]]:
    """For each list of videos with a list of captions beside it: their listing, and that list."""
    folders = defaultdict(list)
    for each in documents:
        if each.name.lower().endswith(".txt") and not each.is_sidecar and each.json is None:
            folders[os.path.dirname(each.name), each.split].append(each)
    for files in (each for each in folders.values() if 2 <= len(each) <= 5):
        lists = [f for f in files if f.lines and all(is_name(x) for x in f.lines if x.strip())]
        texts = [f for f in files if len(lists) == 1 and _lists_captions(f.lines, lists[0].lines)]
        named = [file for file in texts if suggests("caption", sidecar_stem(base_name(file.name)))]
        if len(texts := named or [f for f in texts if len(f.lines) == len(lists[0].lines)]) == 1:
            yield list_of("caption", texts[0]).of_videos(lists[0]), lists[0]


def _lists_captions(lines: list[str], videos: list[str]) -> bool:
    """A file that names the videos itself needs no list."""
    if not is_prose(lines) or "\t" in lines[0] or Wanted().is_under(lines[0].split(",")):
        return False
    return not any(is_file(word) or word in videos for word in re.findall(r"[^\s,;]+", lines[0]))


def sidecars(
    documents: Sequence[Document], wanted: Wanted
) -> tuple[Listing, list[Document]] | None:
    """One listing of the files that are named after videos, and those files.

    Of plain text, tables and subtitles, it takes the first kind that there is.
    """
    subtitles = _in_english([each for each in documents if each.is_subtitles])
    own = [e for e in documents if e.is_sidecar or wanted.is_clip(sidecar_stem(e.name))]
    tables = [each for each in own if not (each.is_subtitles or _is_plain(each, wanted))]
    texts = [each for each in own if _is_plain(each, wanted)]
    plain = [each for each in documents if _is_plain(each, wanted)]
    if wanted.predictions:  # None may be dropped, whatever it holds.
        texts = plain if texts or not (tables or subtitles) else []
    elif not texts and plain[1:] and is_prose([each.text.strip() for each in plain]):
        # The videos are elsewhere. A short caption is one line, and a list of names is not.
        texts = [each for each in plain if is_prose([each.text]) or not each.lines[1:]]
    if not (files := texts or tables or subtitles):
        return None
    folder = os.path.commonpath([os.path.dirname(os.path.abspath(each.name)) for each in files])
    shown = folder if os.path.isabs(files[0].name) else os.path.relpath(folder)
    kind = "a text file" if texts else "a file of records" if tables else "subtitles"
    listing = Listing(Document(shown, b""), f"{kind} for each video", {})
    for file in files:
        name = os.path.abspath(file.name).removeprefix(folder).lstrip("/")
        # All the predictions may lie in one of the folders that tell the videos apart.
        stems = [sidecar_stem(name), sidecar_stem(file.name)]
        video = {"video": next(filter(wanted.is_clip, stems), stems[0])}
        split = {"split": file.folder_split} if file.folder_split else {}
        empty = {"": {"caption": ""}} if wanted.predictions else {}
        for place, item in (_items(file, wanted) or empty).items():
            listing.items[f"{name}, {place}" if place else name] = split | item | video
    return (listing, files) if listing.items else None


def _is_plain(document: Document, wanted: Wanted) -> bool:
    return document.name.lower().endswith(_PLAIN) and (wanted.predictions or document.json is None)


def _items(document: Document, wanted: Wanted) -> dict[str, Item]:
    if document.is_subtitles:
        return {
            f"cue {number}": {"caption": " ".join(lines), "start": start, "end": end}
            for number, (start, end, lines) in enumerate(read_cues(document), 1)
            if lines or wanted.predictions
        }
    if _is_plain(document, wanted):  # Perhaps with times, as Audacity and Whisper write labels.
        lines = {f"line {n}": x.strip() for n, x in enumerate(document.lines, 1) if x.strip()}
        timed = {at: match.groupdict() for at, x in lines.items() if (match := _TIMED.fullmatch(x))}
        counts = wanted.predictions and len(lines) == 1 and re.match(r"\d+,? \d+,? ", document.text)
        is_timed = lines and len(timed) == len(lines) and not counts
        return timed if is_timed else {"": {"caption": document.text.strip()}}
    if isinstance(content := document.json, dict):
        return {"": {key: value for key, value in content.items() if not suggests("video", key)}}
    if isinstance(content, list) and all(isinstance(each, str) for each in content):
        return {"": {"caption": content}}
    return {at: item for each in listings(document, wanted) for at, item in each.items.items()}


def _in_english(subtitles: list[Document]) -> list[Document]:
    """One file for each video: the English one, or else one that names no language."""

    def preference(document: Document) -> int:
        language = SUBTITLE_LANGUAGE.search(document.name)
        return 1 if not language else 0 if language[1] in ("en", "eng") else 2

    chosen: dict[str, Document] = {}
    for document in sorted(subtitles, key=preference):
        chosen.setdefault(sidecar_stem(document.name), document)
    return list(chosen.values())
