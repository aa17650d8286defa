"""Read annotations in any format into one Corpus."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from vidcap.config.annotations import FORMATS, FormatSettings
from vidcap.config.registry import is_plugin
from vidcap.corpus.assemble import assemble
from vidcap.corpus.clips import Corpus
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.gather import SUFFIXES, gather
from vidcap.errors import VidcapError

_UNKNOWN = (
    "holds no annotations in a known format. A table needs a header row with `video` and "
    "`caption`, and JSON needs records with those keys."
)


class Reader(Protocol):
    """A format, made as `Class(settings)`. It may also have:

    recognises(document) -> bool   to leave out the other files of a folder or an archive;
    suffixes: tuple[str, ...]      the files to take from those, if not the usual ones;
    official_splits = True         if its splits must stay just as they are.
    """

    def read(self, documents: Sequence[Document]) -> Iterable[Entry]: ...


def read_corpus(paths: Sequence[Path], format: FormatSettings | None = None) -> Corpus:
    """Read files, folders and archives as one corpus. Without `format`, each file's is detected."""
    choices = [format] if format else [FormatSettings(name=name) for name in FORMATS.entries]
    readers: dict[str, Reader] = {choice.name: FORMATS.create(choice) for choice in choices}
    claimed: dict[str, list[Document]] = defaultdict(list)
    warnings = []
    for document in gather(paths, _suffixes(format)):
        if format and document.named:
            claimed[format.name].append(document)
        elif name := next((name for name in readers if _claims(readers[name], document)), None):
            claimed[name].append(document)
        elif document.named:
            raise _unrecognised(document)
        else:
            warnings.append(f"{document.name} was skipped: it {_UNKNOWN}")

    entries = [entry for name in claimed for entry in _read(name, readers[name], claimed[name])]
    if not entries:
        where = ", ".join(map(str, paths)) or "An empty list of files"
        raise VidcapError("\n".join([f"{where}: no clips were found. Check the path.", *warnings]))
    official = all(getattr(readers[name], "official_splits", False) for name in claimed)
    corpus = assemble(entries, official)
    warnings += [text for each in claimed.values() for file in each for text in file.warnings]
    return replace(corpus, warnings=(*dict.fromkeys(warnings), *corpus.warnings))


def _suffixes(format: FormatSettings | None) -> tuple[str, ...]:
    return tuple(getattr(FORMATS.load(format.name), "suffixes", SUFFIXES)) if format else SUFFIXES


def _claims(reader: Reader, document: Document) -> bool:
    return not hasattr(reader, "recognises") or bool(reader.recognises(document))


def _unrecognised(document: Document) -> VidcapError:
    start = document.text.lstrip()[:80].partition("\n")[0]
    if not start and not document.is_workbook:
        return VidcapError(f"{document.name} is empty. Check that it is the right file.")
    return VidcapError(f"{document.name} {_UNKNOWN}" + (f" It starts: {start}" if start else ""))


def _read(name: str, reader: Reader, documents: list[Document]) -> list[Entry]:
    if not is_plugin(name):
        return list(reader.read(documents))
    try:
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
