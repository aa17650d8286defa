"""The JSON of MSR-VTT, COCO and VATEX, as their makers publish it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from vidcap.config.annotations import Columns
from vidcap.corpus.clips import Split
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.entries import listing_entries
from vidcap.corpus.formats.general import General
from vidcap.corpus.listing import Item, Listing, Wanted
from vidcap.corpus.names import base_name
from vidcap.corpus.values import as_text, first_has

MSRVTT_CLIPS, _FIRST_VAL, _FIRST_TEST = 10_000, 6513, 7010


def msrvtt_split(name: str) -> Split | None:
    """The standard split, if this is a name that MSR-VTT has."""
    if not re.fullmatch(r"video(0|[1-9]\d{0,3})", name):
        return None
    number = int(name.removeprefix("video"))
    return "train" if number < _FIRST_VAL else "val" if number < _FIRST_TEST else "test"


class MsrVtt(General):
    """`videos` with their splits, and `sentences`, which the challenge's test file lacks."""

    official_splits = True

    def recognises(self, document: Document) -> bool:
        keys = () if _part(document, "sentences") is not None else ("url", "start time")
        return first_has(_part(document, "videos"), "video_id", *keys)

    def entries(self, document: Document) -> Iterator[Entry]:
        videos = _records(document, "videos", "video_id")
        said = _captions(document, "sentences", "video_id")
        # "start time" and "end time" say where the clip was cut from: they are no segment.
        read = {"video": "video_id", "caption": "sentences", "split": "split", "group": "url"}
        document.describe("MSR-VTT's JSON", read, _unread(videos, *read.values()))
        for number, video in enumerate(videos, 1):
            id, split, url = (as_text(video.get(key)) for key in ("video_id", "split", "url"))
            captions = [as_text(each["caption"]) for each in said.pop(id, [])]
            yield Entry(id, captions, split, url, file=document.name, place=f"video {number}")
        for id in said:
            raise document.error(f'"{id}" has sentences, but is not among "videos". Add it there.')


class Coco(General):
    """`images`, and `annotations` that refer to them. MSR_VTT.json is one."""

    def recognises(self, document: Document) -> bool:
        images, annotations = _part(document, "images"), _part(document, "annotations")
        if annotations:
            return first_has(annotations, "image_id", *["caption"] * (images is None))
        return first_has(images, "id") and not first_has(images, "sentences")

    def entries(self, document: Document) -> Iterator[Entry]:
        said = _captions(document, "annotations", "image_id")
        items, ids = dict[str, Item](), dict[str, Item]()
        images = _records(document, "images", "id") if _part(document, "images") else []
        for image in images or [{"id": id} for id in said]:
            if ids.setdefault(id := as_text(image["id"]), image) != image:
                raise document.error(f'the id "{id}" is used twice. Give each image its own.')
            image = image | {"id": id, "file_name": image.get("file_name") or id, "caption": []}
            own, item = said.pop(id, []), items.setdefault(f'image "{id}"', image)
            if all(each.keys() <= {"id", "image_id", "caption"} for each in own):
                item["caption"] += [each["caption"] for each in own]
                continue
            for number, each in enumerate(own, 1):  # It may have a segment or a split of its own.
                fields = {key: each[key] for key in each if key not in ("id", "image_id")}
                items[f'annotation {number} of "{id}"'] = image | fields
        for id in said:
            raise document.error(f'"{id}" has annotations, but is not among "images". Add it.')
        # Anyone may name a clip video1, so it takes all of MSR-VTT's ids, or its name on the file.
        is_named = len(ids) == MSRVTT_CLIPS or re.search("(?i)msr.?vtt", base_name(document.name))
        if (is_like := bool(ids) and all(map(msrvtt_split, ids))) and not is_named:
            document.warn("if this is part of MSR-VTT, name it MSR_VTT.json for its own splits.")
        wanted = Wanted(Columns(video="file_name", id="id", caption=("caption",)))
        for entry in listing_entries(Listing(document, "COCO captions", items), wanted):
            standard = msrvtt_split(entry.alias or "") if is_like and is_named else None
            yield entry._replace(split=entry.split or standard)


class Vatex(General):
    """A file for each split. The English captions are read."""

    official_splits = True

    def recognises(self, document: Document) -> bool:
        keys = set(document.json[0]) if first_has(document.json, "videoID") else set()
        return keys == {"videoID"} or not keys.isdisjoint(("enCap", "chCap"))

    def entries(self, document: Document) -> Iterator[Entry]:
        clips = _records(document, None, "videoID")
        if first_has(clips, "chCap") and not any("enCap" in clip for clip in clips):
            raise document.error('it has no English captions ("enCap"). Get the English file.')
        read = {"video": "videoID", "caption": "enCap", "group": "the YouTube id"}
        document.describe("VATEX's JSON", read, _unread(clips, "split", *read.values()))
        for number, clip in enumerate(clips, 1):
            id, split = as_text(clip["videoID"]), as_text(clip.get("split"))
            said = clip["enCap"] if isinstance(clip.get("enCap"), list) else [clip.get("enCap")]
            group = id[:11] if re.fullmatch(r"[\w-]{11}_\d{6}_\d{6}", id) else None
            captions = list(map(as_text, said))
            yield Entry(id, captions, split, group, file=document.name, place=f"record {number}")


def _part(document: Document, key: str) -> Any:
    return document.json.get(key) if isinstance(document.json, dict) else None


def _records(document: Document, key: str | None, *needed: str) -> list[Item]:
    """The objects in the list under a key, or in the file's own list."""
    name, keys = f'"{key}"' if key else "the file", set(needed)
    if not isinstance(records := _part(document, key) if key else document.json, list):
        raise document.error(f"{name} should be a JSON list. Check the `format` setting.")
    for number, record in enumerate(records, 1):
        if not (isinstance(record, dict) and record.keys() >= keys):
            problem = f"this should be an object with {' and '.join(needed)}. Mend it."
            raise document.error(problem, f"item {number} of {name}")
    return records


def _captions(document: Document, key: str, link: str) -> dict[str, list[Item]]:
    """The records under a key, if it is there, by their videos."""
    found = defaultdict(list)
    for record in _records(document, key, link, "caption") if _part(document, key) else ():
        found[as_text(record[link])].append(record)
    return found


def _unread(records: list[Item], *read: str) -> list[str]:
    return [key for record in records[:1] for key in record if key not in read]
