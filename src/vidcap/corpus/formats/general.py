"""Any table or JSON, read in steps: its container's items, their fields' roles, then rows."""

from collections.abc import Iterator

from vidcap.config.annotations import Columns, FormatSettings
from vidcap.corpus.containers import listings
from vidcap.corpus.document import Document, Entry, UnknownLayoutError
from vidcap.corpus.entries import listing_entries
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.listing import Wanted


class General(FileFormat):
    """The formats `json` and `table`. A file that holds no annotations gets its `refusal`."""

    def __init__(self, settings: FormatSettings, columns: Columns | None = None) -> None:
        super().__init__(settings)
        self.wanted = Wanted(columns or Columns())

    def recognises(self, document: Document) -> bool:
        return (document.json is not None) == (self.settings.name == "json")

    def entries(self, document: Document) -> Iterator[Entry]:
        if not self.recognises(document):
            raise document.error(f"it is not in the format {self.settings.name}. Check `format`.")
        try:
            yield from self._entries(document)
        except UnknownLayoutError as refusal:
            document.refusal = refusal

    def _entries(self, document: Document) -> Iterator[Entry]:
        """A workbook has a listing for each sheet, and some may hold other things."""
        found, refused = listings(document, self.wanted), {}
        for listing in found:
            try:
                if listing.items or not (listing.header or document.bad_rows):
                    yield from listing_entries(listing, self.wanted)
            except UnknownLayoutError as refusal:
                refused[listing.container] = refusal
        if refused and len(refused) == len(found):
            raise next(iter(refused.values()))
        for container in refused:
            document.warn(f"{container} was skipped: it has no videos and captions.")
