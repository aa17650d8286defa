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
from vidcap.corpus.containers.subtitles import is_subtitles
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
    if format:
        entries, official = _by_format(documents, readers, forced=True)
    else:
        entries, official = _by_content(documents, readers, Wanted(columns or Columns()))
    entries = _without_bystanders(entries, documents)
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
    return replace(
        corpus,
        warnings=(*dict.fromkeys([*skipped, *warnings]), *corpus.warnings),
        bad_rows=tuple(bad_rows),
        layouts=tuple(layouts),
    )


def _readers(format: FormatSettings | None, columns: Columns | None) -> dict[str, Reader]:
    if columns and format and format.name not in _GENERAL:
        raise VidcapError(f"The format {format.name} takes no `columns`. Remove one of the two.")
    usual = [FormatSettings(name=name) for name in (_GENERAL if columns else FORMATS.entries)]
    return {
        each.name: FORMATS.create(each, *[columns] * (each.name in _GENERAL))
        for each in ([format] if format else usual)
    }


def _by_format(
    documents: list[Document], readers: dict[str, Reader], forced: bool = False
) -> tuple[list[Entry], bool]:
    """Each file by the first format that claims it; and whether all their splits are official."""
    claimed = defaultdict(list)
    for document in documents:
        claims = (
            n for n, r in readers.items() if (forced and document.named) or _claims(r, document)
        )
        if name := next(claims, None):
            claimed[name].append(document)
        else:
            document.refusal = document.error("it is in another format.")
    entries, official = [], True
    for name, files in claimed.items():
        entries += _read(name, readers[name], files)
        official &= getattr(readers[name], "official_splits", False) or all(
            f.refusal for f in files
        )
    return entries, official


def _by_content(
    documents: list[Document], readers: dict[str, Reader], wanted: Wanted
) -> tuple[list[Entry], bool]:
    """Parallel lists, then files in a format. What is left may caption the videos beside it."""
    entries, rest = [], list(documents)
    for listing, videos in list(parallel_lists(documents)):
        entries += listing_entries(listing, wanted)
        rest = [each for each in rest if each not in (listing.document, videos)]
    for document in rest:
        if is_subtitles(document) or _is_about_its_video(document):
            document.refusal = document.error("it is in another format.")
    found, official = _by_format([each for each in rest if not each.refusal], readers)
    entries, official = entries + found, official and not entries
    # Beside a table of captions, a video's own text file is more likely notes, or its speech.
    has_captions = any(entry.captions for entry in entries)
    pool = [each for each in rest if each.refusal and (each.named or not has_captions)]
    if not (beside := sidecars(pool, wanted)):
        return entries, official
    listing, files = beside
    entries += listing_entries(listing, wanted)
    listing.document.warnings += [text for file in files for text in file.warnings][:3]
    taken = set(files)
    documents[:] = [*(each for each in documents if each not in taken), listing.document]
    return entries, False


def _without_bystanders(entries: list[Entry], documents: list[Document]) -> list[Entry]:
    """Of a folder's files, a list adds no videos, and titles or answers add nothing to captions."""

    def captions(document: Document) -> list[str]:
        return [each.fields.get("caption", "caption") for each in document.layouts]

    def is_doubtful(document: Document) -> bool:
        ranks = (
            rank("caption", n.partition(" (")[0].rpartition(".")[2]) for n in captions(document)
        )
        return min(ranks, default=0) in (COMPOUND, ANSWER + 1, PROMPT)

    found = [each for each in documents if not each.named]
    if doubtful := {each.name: each for each in found if is_doubtful(each)}:
        sure = {
            video_stem(entry.video)
            for entry in entries
            if entry.captions and entry.file not in doubtful
        }
        dropped = {
            entry.file
            for entry in entries
            if entry.file in doubtful and video_stem(entry.video) in sure
        }
        entries = [entry for entry in entries if entry.file not in dropped]
        for each in map(doubtful.__getitem__, dropped):
            each.refusal = each.error(
                f'other files have its videos\' captions, and its "{captions(each)[0]}" may be '
                "something else. To read it, name it in `annotations`."
            )
    if lists := {each.name for each in found if any(x.container == LIST for x in each.layouts)}:
        known = {video_stem(entry.video) for entry in entries if entry.file not in lists}
        entries = [entry for entry in entries if video_stem(entry.video) in known]
    return entries


def _skipped(refused: list[Document], entries: list[Entry]) -> list[str]:
    """A warning for each file that was not read. One that the user named is an error."""
    for document in refused:
        if document.named and document.refusal:
            raise document.refusal
    refused = [each for each in refused if not is_subtitles(each)]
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
    if document.named or not document.is_sidecar or document.json is None:
        return False
    return not re.search(
        rf'["/]{re.escape(base_name(sidecar_stem(document.name)))}[".]', document.text
    )


def _claims(reader: Reader, document: Document) -> bool:
    return not hasattr(reader, "recognises") or bool(reader.recognises(document))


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
    return [
        entry._replace(video=os.path.relpath(found, root))
        if (found := paths[entry.file, entry.video])
        else entry
        for entry in entries
    ]


def _read(name: str, reader: Reader, documents: list[Document]) -> list[Entry]:
    if not is_plugin(name):
        return list(reader.read(documents))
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
