"""Read annotations in any format into one Corpus."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from vidcap.config.annotations import FORMATS, MAX_BAD_ROWS, Columns, FormatSettings
from vidcap.config.registry import is_plugin
from vidcap.corpus import checks
from vidcap.corpus.assemble import assemble
from vidcap.corpus.clips import Corpus
from vidcap.corpus.containers.sidecars import parallel_lists, sidecars
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.entries import listing_entries
from vidcap.corpus.gather import SUFFIXES, TABLES, gather
from vidcap.corpus.headings import ANSWER, COMPOUND, PROMPT, rank
from vidcap.corpus.listing import LIST, Wanted
from vidcap.corpus.names import base_name, sidecar_stem, video_name, video_stem, without_extension
from vidcap.errors import VidcapError

_GENERAL = ("json", "table")


class Reader(Protocol):
    """A format, made as `Class(settings)`. It may also have:

    recognises(document) -> bool   to leave out the other files of a folder or an archive;
    suffixes: tuple[str, ...]      the files to take from those, if not the usual ones;
    official_splits = True         if its splits must stay just as they are.
    """

    def read(self, documents: Sequence[Document]) -> Iterable[Entry]: ...


def read_corpus(
    paths: Sequence[Path],
    format: FormatSettings | None = None,
    columns: Columns | None = None,
    max_bad_rows: float = MAX_BAD_ROWS,
) -> Corpus:
    """Read files, folders and archives as one corpus. Without `format`, each file's is detected."""
    readers = _readers(format, columns)
    suffixes = tuple(getattr(readers[format.name], "suffixes", TABLES)) if format else SUFFIXES
    documents = gather(paths, suffixes)
    found = _read(documents, readers, True) if format else _detect(documents, readers, columns)
    official = all(getattr(readers.get(n), "official_splits", False) for n in found if found[n])
    entries = _without_bystanders([entry for each in found.values() for entry in each], documents)
    skipped = _skipped([each for each in documents if each.refusal], entries)
    documents = [each for each in documents if not each.refusal]
    entries, bad_rows, warnings = _usable(entries, documents, max_bad_rows)
    if not entries:
        where = ", ".join(map(str, paths)) or "An empty list of files"
        raise VidcapError("\n".join([f"{where}: no clips were found. Check the path.", *skipped]))
    entries = _with_folders(entries, documents)
    layouts = [layout for document in documents for layout in document.layouts]
    unusual_splits = [] if official else list(checks.split_warnings(entries))
    try:
        corpus = assemble(entries, official)
    except VidcapError as error:  # Files of two ways to split a dataset contradict each other.
        raise VidcapError("\n".join([str(error), *unusual_splits])) from None
    warnings += [text for document in documents for text in document.warnings]
    warnings += [*unusual_splits, *checks.caption_warnings(entries, corpus.clips)]
    if not official:
        warnings += checks.predictions_warnings(entries, layouts)
    shown = (*dict.fromkeys([*skipped, *warnings]), *corpus.warnings)
    return replace(corpus, warnings=shown, bad_rows=tuple(bad_rows), layouts=tuple(layouts))


def _readers(format: FormatSettings | None, columns: Columns | None) -> dict[str, Reader]:
    if columns and format and format.name not in _GENERAL:
        raise VidcapError(f"The format {format.name} takes no `columns`. Remove one of the two.")
    usual = [FormatSettings(name=name) for name in (_GENERAL if columns else FORMATS.entries)]
    return {
        each.name: FORMATS.create(each, *[columns] * (each.name in _GENERAL))
        for each in ([format] if format else usual)
    }


def _read(
    documents: list[Document], readers: dict[str, Reader], forced: bool = False
) -> dict[str, list[Entry]]:
    """The entries of each format. A file goes to the first that claims it."""
    claimed = defaultdict(list)
    for document in documents:
        for name, reader in readers.items():
            if (forced and document.named) or getattr(reader, "recognises", bool)(document):
                claimed[name].append(document)
                break
        else:
            document.refusal = document.error("it is in another format.")
    return {
        name: _by_plugin(name, readers[name], files)
        if is_plugin(name)
        else list(readers[name].read(files))
        for name, files in claimed.items()
    }


def _detect(
    documents: list[Document], readers: dict[str, Reader], columns: Columns | None
) -> dict[str, list[Entry]]:
    """Parallel lists, then files in a format. What is left may caption the videos beside it."""
    wanted, paired, rest = Wanted(columns or Columns()), [], list(documents)
    for listing, videos in parallel_lists(documents):
        paired += listing_entries(listing, wanted)
        rest = [each for each in rest if each not in (listing.document, videos)]
    for document in rest:
        if document.is_subtitles or _is_about_its_video(document):
            document.refusal = document.error("no captions were taken from it. Check it.")
    found = {"lists": paired} | _read([each for each in rest if not each.refusal], readers)
    # Beside a table of captions, a video's own text file is more likely notes, or its speech.
    has_captions = any(entry.captions for entries in found.values() for entry in entries)
    if beside := sidecars([e for e in rest if e.refusal and (e.named or not has_captions)], wanted):
        listing, files = beside[0], set(beside[1])
        found["sidecars"] = listing_entries(listing, wanted)
        listing.document.warnings += [text for file in beside[1] for text in file.warnings][:3]
        documents[:] = [*(each for each in documents if each not in files), listing.document]
    return found


def _without_bystanders(entries: list[Entry], documents: list[Document]) -> list[Entry]:
    """Of a folder's files, a list adds no videos, and titles or answers add nothing to captions."""
    layouts = {each: each.layouts[0] for each in documents if each.layouts and not each.named}
    keys = {e: layouts[e].fields.get("caption", "").partition(" (")[0] for e in layouts}
    loose = (COMPOUND, ANSWER + 1, PROMPT)
    if doubtful := {e.name: e for e in keys if rank("caption", keys[e].split(".")[-1]) in loose}:
        sure = {video_stem(e.video) for e in entries if e.captions and e.file not in doubtful}
        dropped = {e.file for e in entries if e.file in doubtful and video_stem(e.video) in sure}
        entries = [entry for entry in entries if entry.file not in dropped]
        for each in map(doubtful.__getitem__, dropped):
            each.refusal = each.error(
                f'other files have its videos\' captions, and its "{keys[each]}" may be something '
                "else. To read it, name it in `annotations`."
            )
    if lists := {each.name for each, layout in layouts.items() if layout.container == LIST}:
        known = {video_stem(entry.video) for entry in entries if entry.file not in lists}
        entries = [entry for entry in entries if video_stem(entry.video) in known]
    return entries


def _skipped(refused: list[Document], entries: list[Entry]) -> list[str]:
    """A warning for each file that was not read. One that the user named is an error."""
    for document in refused:
        if document.named and document.refusal:
            raise document.refusal
    refused = [each for each in refused if not each.is_subtitles]
    if any(each.is_sidecar for each in refused):  # It may only repeat a table's caption.
        read = {caption.strip() for entry in entries for caption in entry.captions}
        refused = [each for each in refused if each.text.strip() not in read]
    warnings = []
    for document in refused[:10]:
        why = str(document.refusal).removeprefix(document.name)
        why = f"it{why}" if why.startswith(" ") else why.lstrip(":, ")
        warnings.append(f"{document.name} was skipped: {why}")
    return warnings + [f"{len(refused) - 10} more files were skipped."] * (len(refused) > 10)


def _is_about_its_video(document: Document) -> bool:
    """JSON that is named after a video and doesn't name it, so that any ids in it are others."""
    name = rf'["/]{re.escape(base_name(sidecar_stem(document.name)))}[".]'
    is_json = not document.named and document.is_sidecar and document.json is not None
    return is_json and not re.search(name, document.text)


def _usable(
    entries: list[Entry], documents: list[Document], share: float
) -> tuple[list[Entry], list[str], list[str]]:
    """The entries that can be used, the rows that can't, and a warning for each file with any."""
    bad = defaultdict(list, {each.name: each.bad_rows for each in documents if each.bad_rows})
    usable, lost = [], Counter[str]()
    for entry in entries:
        if problem := checks.fault(entry):
            bad[entry.file].append(f"{entry.where}: {problem}")
            lost[entry.file] += max(len(entry.captions) - 1, 0)
        else:
            usable.append(entry)
    warnings = []
    for file, rows in bad.items():
        count = len(rows) + lost[file]
        total = count + sum(len(each.captions) or 1 for each in usable if each.file == file)
        if count > share * total:
            raise VidcapError(
                f"{rows[0]}\n{count:,} of the file's {total:,} rows can't be used, and "
                f"`max_bad_rows` lets only {share:.0%} be left out."
            )
        warnings.append(f"{count:,} of {total:,} rows are left out, such as {rows[0]}")
    return usable, [row for rows in bad.values() for row in rows], warnings


def _with_folders(entries: list[Entry], documents: list[Document]) -> list[Entry]:
    """Where files in different folders give one name to different videos, names get folders."""
    homes = {each.name: os.path.dirname(each.name) for each in documents if each.data}
    if len(set(homes.values())) < 2:
        return entries
    videos = max((each.videos for each in documents), key=len)

    def path(file: str, video: str) -> str | None:
        """Where a name leads from its file's folder: to a video, or by Hugging Face's rule."""
        home, name = homes.get(file), video_name(video)
        stem = without_extension(name)
        inside = (each for each in videos.get(base_name(stem), ()) if each.startswith(f"{home}/"))
        found = [each for each in inside if without_extension(each).endswith(f"/{stem}")]
        by_rule = f"{home}/{name}" if base_name(file).startswith("metadata.") else None
        return min(found, key=len) if found else by_rule

    paths = {pair: path(*pair) for pair in {(entry.file, entry.video) for entry in entries}}
    meanings = defaultdict(set)
    for (_, video), found in paths.items():
        if found:
            meanings[without_extension(video_name(video))].add(without_extension(found))
    if all(len(each) == 1 for each in meanings.values()):
        return entries
    root = os.path.commonpath([os.path.abspath(each) for each in paths.values() if each])
    names = {pair: os.path.relpath(found, root) for pair, found in paths.items() if found}
    return [each._replace(video=names.get((each.file, each.video), each.video)) for each in entries]


def _by_plugin(name: str, reader: Reader, documents: list[Document]) -> list[Entry]:
    try:
        for document in documents:
            document.describe(f"the format {name}", {})
        entries = list(reader.read(documents))
        if not all(isinstance(entry, Entry) and isinstance(entry.video, str) for entry in entries):
            raise TypeError("read() must give vidcap.corpus.document.Entry objects, with text ids")
        if any(isinstance(entry.captions, str) for entry in entries):
            raise TypeError("an Entry's captions must be a list of strings")
    except VidcapError:
        raise
    except Exception as error:  # A user's code can raise anything.
        raise VidcapError(
            f"The annotation format {name} failed on {documents[0].name} "
            f"({type(error).__name__}: {error}). Mend the class, or the file."
        ) from error
    return entries
