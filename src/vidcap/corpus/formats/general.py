"""Any table or JSON, read in steps: its container's items, their fields' roles, then rows."""

from collections.abc import Iterator, Sequence

from vidcap.config.annotations import Columns, FormatSettings
from vidcap.corpus.containers import listings
from vidcap.corpus.document import BadRowError, Document, Entry, UnknownLayoutError
from vidcap.corpus.entries import listing_entries
from vidcap.corpus.listing import Wanted


class General:
    """The formats `json` and `table`, and the base of others whose files each stand alone."""

    def __init__(self, settings: FormatSettings, columns: Columns | None = None) -> None:
        self.settings, self.wanted = settings, Wanted(columns or Columns())

    def recognises(self, document: Document) -> bool:
        return (document.json is None) == (self.settings.name == "table")

    def read(self, documents: Sequence[Document]) -> Iterator[Entry]:
        """A file's name gives the split that it leaves out. One with no annotations is refused."""
        for document in documents:
            if not General.recognises(self, document):
                raise document.error(f"it is not in the format {self.settings.name}. Check that.")
            try:
                entries, split = list(self.entries(document)), document.split
            except UnknownLayoutError as refusal:
                document.refusal = refusal
                continue
            except BadRowError as error:
                raise document.error(str(error)) from None
            if split and not any(entry.split for entry in entries):
                entries = [entry._replace(split=split) for entry in entries]
                for layout in document.layouts:
                    layout.fields["split"] = "the name of file or folder"
            yield from entries

    def entries(self, document: Document) -> Iterator[Entry]:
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
