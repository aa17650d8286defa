"""Any table or JSON, read in steps: a container, then its fields' roles, then rows."""

from collections.abc import Iterator

from vidcap.config.annotations import Columns, FormatSettings
from vidcap.corpus.containers import tables
from vidcap.corpus.containers.base import Request
from vidcap.corpus.document import Document, Entry, UnknownLayoutError
from vidcap.corpus.entries import table_entries
from vidcap.corpus.formats.base import FileFormat


class Table(FileFormat):
    """Delimited text, workbooks and Parquet."""

    takes_json = False

    def __init__(self, settings: FormatSettings, columns: Columns | None = None) -> None:
        super().__init__(settings)
        self.request = Request(columns or Columns())
        self.refusals: dict[Document, UnknownLayoutError] = {}
        self._read: dict[Document, list[Entry]] = {}

    def recognises(self, document: Document) -> bool:
        """Only reading tells, so the result is kept."""
        if (document.json is not None) != self.takes_json:
            return False
        try:
            self._read[document] = list(self.entries(document))
        except UnknownLayoutError as refusal:
            self.refusals[document] = refusal
        return document in self._read

    def entries(self, document: Document) -> Iterator[Entry]:
        if document in self._read:
            yield from self._read.pop(document)
            return
        if (document.json is not None) != self.takes_json:
            raise document.error(f"it is not in the format {self.settings.name}. Check `format`.")
        found, refusals = tables(document, self.request), []
        for table in found:
            try:
                if table.records or not (table.header or document.bad_rows):
                    yield from table_entries(table, self.request)
            except UnknownLayoutError as refusal:
                refusals.append((table, refusal))
        if refusals and len(refusals) == len(found):
            raise refusals[0][1]
        for table, _ in refusals:
            document.warn(f"{table.container} was skipped: it has no videos and captions.")


class Json(Table):
    takes_json = True
