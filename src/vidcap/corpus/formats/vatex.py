"""VATEX's official JSON, a file for each split. The English captions are read."""

import re
from collections.abc import Iterator

from vidcap.corpus.document import Document, Entry
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.values import field, first_has, records, text, unread

_CLIP = re.compile(r"([\w-]{11})_\d{6}_\d{6}")  # A YouTube id, and where the clip was cut from.


class Vatex(FileFormat):
    official_splits = True

    def recognises(self, document: Document) -> bool:
        if not first_has(document.json, "videoID"):
            return False
        keys = set(document.json[0])
        return keys == {"videoID"} or not keys.isdisjoint(("enCap", "chCap"))

    def entries(self, document: Document) -> Iterator[Entry]:
        clips = records(document.json, document, "the file")
        if first_has(clips, "chCap") and not any("enCap" in clip for clip in clips):
            raise document.error('it has no English captions ("enCap"). Get the English file.')
        read = {"video": "videoID", "caption": "enCap", "group": "the YouTube id"}
        document.describe("VATEX's JSON", read, unread(clips, [*read.values(), "split"]))
        for number, clip in enumerate(clips, 1):
            place = f"record {number}"
            id, given = field(clip, "videoID", document, place), clip.get("enCap")
            captions = given if isinstance(given, list) else [given]
            source = _CLIP.fullmatch(id)
            yield Entry(
                id,
                [text(caption, document, place) for caption in captions],
                text(clip.get("split"), document, place),
                source[1] if source else None,
                file=document.name,
                place=place,
            )
