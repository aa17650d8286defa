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
from vidcap.corpus.assemble import assemble, video_name
from vidcap.corpus.clips import Corpus
from vidcap.corpus.containers.base import LIST, Request
from vidcap.corpus.containers.sidecars import is_subtitles, parallel_lists, sidecars
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.entries import table_entries
from vidcap.corpus.formats.general import Table
from vidcap.corpus.gather import SUFFIXES, gather
from vidcap.corpus.headings import ANSWER, PROMPT, UNUSUAL, rank
from vidcap.corpus.names import SUBTITLE_EXTENSIONS, base_name, sidecar_stem, without_extension
from vidcap.errors import VidcapError

_GENERAL = ("json", "table")
_ALL_SUFFIXES: tuple[str, ...] = (*SUFFIXES, ".parquet", ".caption", *SUBTITLE_EXTENSIONS)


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
    reading = _Reading(format, columns)
    reading.read(gather(paths, reading.suffixes))
    entries, bad_rows, warnings = _usable(reading.entries, reading.documents, max_bad_rows)
    if not entries:
        where = ", ".join(map(str, paths)) or "An empty list of files"
        problem = f"{where}: no clips were found. Check the path."
        raise VidcapError("\n".join([problem, *reading.skipped]))
    entries = _with_folders(entries, reading.documents)
    layouts = [layout for document in reading.documents for layout in document.layouts]
    unusual_splits = [] if reading.official else list(checks.split_warnings(entries))
    try:
        corpus = assemble(entries, reading.official)
    except VidcapError as error:  # Files of two ways to split a dataset contradict each other.
        raise VidcapError("\n".join([str(error), *unusual_splits])) from None
    warnings += [text for document in reading.documents for text in document.warnings]
    warnings += [*unusual_splits, *checks.caption_warnings(entries, corpus.clips)]
    if not reading.official:
        warnings += checks.predictions_warnings(entries, layouts)
    return replace(
        corpus,
        warnings=(*dict.fromkeys([*reading.skipped, *warnings]), *corpus.warnings),
        bad_rows=tuple(bad_rows),
        layouts=tuple(layouts),
    )


class _Reading:
    """Hands each file to its format. What none takes may be captions for the videos beside it."""

    def __init__(self, format: FormatSettings | None, columns: Columns | None) -> None:
        if columns and format and format.name not in _GENERAL:
            raise VidcapError(
                f"The format {format.name} takes no `columns`. Remove one of the two."
            )
        names = _GENERAL if columns else FORMATS.entries
        self.readers: dict[str, Reader] = {
            each.name: FORMATS.create(each, *[columns] * (each.name in _GENERAL))
            for each in ([format] if format else [FormatSettings(name=name) for name in names])
        }
        self.format, self.request = format, Request(columns or Columns())
        self.suffixes = _ALL_SUFFIXES
        if format:
            usual = (*SUFFIXES, ".parquet") if format.name == "table" else SUFFIXES
            self.suffixes = tuple(getattr(self.readers[format.name], "suffixes", usual))
        self.entries: list[Entry] = []
        self.documents: list[Document] = []  # Those that were read.
        self.skipped: list[str] = []
        self.official = True

    def read(self, documents: list[Document]) -> None:
        if not self.format:
            for table, names in list(parallel_lists(documents)):
                self._add(table_entries(table, self.request), [table.document])
                documents = [each for each in documents if each not in (table.document, names)]
        claimed: dict[str | None, list[Document]] = defaultdict(list)
        for document in documents:
            claimed[self._format_of(document)].append(document)
        rest = claimed.pop(None, [])
        for name, files in claimed.items():
            reader = self.readers[name or ""]
            self._add(
                _read(name or "", reader, files), files, getattr(reader, "official_splits", False)
            )
        self._drop_lookalikes()
        # Beside a table of captions, a video's own text file is more likely notes, or its speech.
        has_captions = any(entry.captions for entry in self.entries)
        pool = [] if self.format else [each for each in rest if each.named or not has_captions]
        if found := sidecars(pool, self.request):
            table, files = found
            self._add(table_entries(table, self.request), [table.document])
            table.document.warnings += [text for file in files for text in file.warnings][:3]
            taken = set(files)
            rest = [each for each in rest if each not in taken]
        self._drop_uncaptioned()
        self._skip(rest)

    def _format_of(self, document: Document) -> str | None:
        if self.format and document.named:
            return self.format.name
        if not self.format and (is_subtitles(document) or _is_about_its_video(document)):
            return None
        return next((name for name, each in self.readers.items() if _claims(each, document)), None)

    def _add(self, entries: list[Entry], documents: list[Document], official: bool = False) -> None:
        self.entries += entries
        self.documents += documents
        self.official &= official

    def _drop_lookalikes(self) -> None:
        """A folder's file of titles or answers adds nothing to videos that have captions."""

        def is_doubtful(document: Document) -> bool:
            names = [each.fields.get("caption", "caption") for each in document.layouts]
            ranks = {rank("caption", name.partition(" (")[0].rpartition(".")[2]) for name in names}
            return (
                not document.named
                and bool(ranks)
                and min(ranks) in (UNUSUAL, *range(ANSWER + 1, PROMPT + 1))
            )

        doubtful = {each.name: each for each in self.documents if is_doubtful(each)}
        if not doubtful:
            return
        sure = {_stem(e) for e in self.entries if e.captions and e.file not in doubtful}
        dropped = {e.file for e in self.entries if e.file in doubtful and _stem(e) in sure}
        self.entries = [entry for entry in self.entries if entry.file not in dropped]
        self.documents = [each for each in self.documents if each.name not in dropped]
        self.skipped += [
            f"{name} was skipped: other files have its videos' captions, and its \""
            f'{doubtful[name].layouts[0].fields["caption"]}" may be something else. To read it, '
            "name it in `annotations`."
            for name in sorted(dropped)
        ]

    def _drop_uncaptioned(self) -> None:
        """A list that is only found in a folder gives splits, but adds no videos."""
        found = (each for each in self.documents if not each.named)
        if lists := {each.name for each in found if any(x.container == LIST for x in each.layouts)}:
            known = {_stem(entry) for entry in self.entries if entry.file not in lists}
            self.entries = [entry for entry in self.entries if _stem(entry) in known]

    def _skip(self, documents: list[Document]) -> None:
        refusals = {
            document: refusal
            for reader in self.readers.values()
            if isinstance(reader, Table)
            for document, refusal in reader.refusals.items()
        }
        for document in documents:
            if document.named:
                raise refusals.get(document) or document.error("it is in no known format.")
        unknown = [each for each in documents if not is_subtitles(each)]
        if any(each.is_sidecar for each in unknown):  # It may only repeat a table's caption.
            read = {caption.strip() for entry in self.entries for caption in entry.captions}
            unknown = [each for each in unknown if each.text.strip() not in read]
        for document in unknown[:10]:
            why = str(refusals.get(document, ": it is in another format."))
            why = why.removeprefix(document.name)
            why = f"it{why}" if why.startswith(" ") else why.lstrip(":, ")
            self.skipped.append(f"{document.name} was skipped: {why}")
        if unknown[10:]:
            self.skipped.append(f"{len(unknown) - 10} more files were skipped.")


def _is_about_its_video(document: Document) -> bool:
    """JSON that is named after a video and doesn't name it, so that any ids in it are others."""
    if document.named or not document.is_sidecar or document.json is None:
        return False
    return not re.search(
        rf'["/]{re.escape(base_name(sidecar_stem(document.name)))}[".]', document.text
    )


def _claims(reader: Reader, document: Document) -> bool:
    return not hasattr(reader, "recognises") or bool(reader.recognises(document))


def _stem(entry: Entry) -> str:
    return base_name(without_extension(video_name(entry.video)))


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
    videos = documents[0].videos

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
