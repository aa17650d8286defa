"""MSR-VTT's official JSON: `videos` with their splits, and `sentences`."""

import re
from collections.abc import Iterator

from vidcap.corpus.clips import Split
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.values import captions_by, field, first_has, section, text, unread

CLIPS, FIRST_VAL, FIRST_TEST = 10_000, 6513, 7010


def is_msrvtt_name(name: str) -> bool:
    return bool(re.fullmatch(r"video(0|[1-9]\d{0,3})", name))


def standard_split(name: str) -> Split:
    number = int(name.removeprefix("video"))
    return "train" if number < FIRST_VAL else "val" if number < FIRST_TEST else "test"


class MsrVtt(FileFormat):
    official_splits = True

    def recognises(self, document: Document) -> bool:
        content = document.json
        return (
            isinstance(content, dict)
            and first_has(content.get("videos"), "video_id")
            and ("sentences" in content or first_has(content["videos"], "url", "start time"))
        )

    def entries(self, document: Document) -> Iterator[Entry]:
        videos = section(document, "videos")
        # The challenge's test file came without sentences.
        labelled = "sentences" in document.json
        captions = captions_by("video_id", document, "sentences") if labelled else {}
        read = {
            "video": "video_id",
            "caption": "sentences.caption",
            "split": "split",
            "group": "url",
        }
        document.describe("MSR-VTT's JSON", read, unread(videos, read.values()))
        for number, video in enumerate(videos, 1):
            place = f'item {number} of "videos"'
            id = field(video, "video_id", document, place)
            # "start time" and "end time" say where the clip was cut from: they are no segment.
            split, url = (text(video.get(key), document, place) for key in ("split", "url"))
            yield Entry(id, captions.pop(id, []), split, url, file=document.name, place=place)
        if captions:
            raise document.error(
                f'"{next(iter(captions))}" has sentences, but is not among "videos". '
                "Add it there, or remove its sentences."
            )
