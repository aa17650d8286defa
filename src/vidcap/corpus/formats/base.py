"""What most formats share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from vidcap.config.annotations import FormatSettings
from vidcap.corpus.document import Document, Entry


class FileFormat(ABC):
    """A format whose files each stand alone. A file's name gives the split that it leaves out."""

    official_splits = False

    def __init__(self, settings: FormatSettings) -> None:
        self.settings = settings

    @abstractmethod
    def recognises(self, document: Document) -> bool: ...

    @abstractmethod
    def entries(self, document: Document) -> Iterator[Entry]: ...

    def read(self, documents: Sequence[Document]) -> Iterator[Entry]:
        for document in documents:
            entries, split = list(self.entries(document)), document.split
            if split and not any(entry.split for entry in entries):
                entries = [entry._replace(split=split) for entry in entries]
                document.layouts[:] = [
                    replace(layout, fields={**layout.fields, "split": "the name of file or folder"})
                    for layout in document.layouts
                ]
            yield from entries
