"""COCO captions: `images`, and `annotations` that refer to them. MSR_VTT.json is one."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from vidcap.corpus.clips import Split
from vidcap.corpus.containers.base import Request, Table
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.entries import table_entries
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.formats.msrvtt import CLIPS, is_msrvtt_name, standard_split
from vidcap.corpus.headings import UNNAMED, hinted_role, rank
from vidcap.corpus.names import base_name
from vidcap.corpus.values import captions_by, field, first_has, section, text, unread


class Coco(FileFormat):
    def recognises(self, document: Document) -> bool:
        content = document.json
        if not isinstance(content, dict):
            return False
        if content.get("annotations"):
            keys = ("image_id",) if "images" in content else ("image_id", "caption")
            return first_has(content["annotations"], *keys)
        images = content.get("images")
        return first_has(images, "id") and not first_has(images, "sentences")

    def entries(self, document: Document) -> Iterator[Entry]:
        content = document.json if isinstance(document.json, dict) else {}
        labelled = "annotations" in content or "images" not in content
        captions = captions_by("image_id", document, "annotations") if labelled else {}
        listed = section(document, "images") if content.get("images") else None
        images: dict[str, tuple[dict[str, Any], str]] = {}
        for number, image in enumerate(listed or [{"id": id} for id in captions], 1):
            place = f'item {number} of "images"'
            id = field(image, "id", document, place)
            if images.setdefault(id, (image, place))[0] != image:
                raise document.error(f'the id "{id}" is used twice. Give each its own.', place)
        if stray := captions.keys() - images.keys():
            raise document.error(
                f'"{min(stray)}" has annotations, but is not among "images". '
                "Add it there, or remove its annotations."
            )
        standard = _msrvtt_splits(document, list(images))
        plain = {}
        for id, (image, place) in images.items():
            name, split = (text(image.get(key), document, place) for key in ("file_name", "split"))
            plain[id] = Entry(
                name or id,
                captions.get(id, []),
                split or standard.get(id),
                alias=id,
                file=document.name,
                place=place,
            )
        annotations = section(document, "annotations") if labelled else []
        details = {id: _details(image, but="split") for id, (image, _) in images.items()}
        if not any(details.values()) and not any(map(_details, annotations)):
            read = {"video": "file_name, or else id", "caption": "annotations.caption"}
            ignored = unread(listed or [], ("id", "file_name", "split"))
            document.describe("COCO captions", read, ignored)
            yield from plain.values()
            return
        records = {
            plain[id].place: {"video": id, "caption": None, **details[id]}
            for id in images
            if id not in captions
        }
        for number, each in enumerate(annotations, 1):
            place = f'item {number} of "annotations"'
            id = field(each, "image_id", document, place)
            records[place] = {
                "video": id,
                "caption": each["caption"],
                **details[id],
                **_details(each),
            }
        image_at = {place: plain[str(record["video"])] for place, record in records.items()}
        table = Table(document, "COCO captions", list(records), list(records.values()))
        for entry in table_entries(table, Request()):
            image_entry = image_at[entry.place]
            entry = entry._replace(video=image_entry.video, alias=image_entry.alias)
            yield entry
            if image_entry.split:  # Apart, so that two splits for one video are noticed.
                yield entry._replace(captions=(), split=image_entry.split, place=image_entry.place)


def _details(record: dict[str, Any], but: str = "") -> dict[str, Any]:
    """What an image or an annotation may say of its split, group or segment."""
    return {key: record[key] for key in _detail_keys(tuple(record)) if key != but}


@lru_cache(maxsize=64)
def _detail_keys(keys: tuple[str, ...]) -> list[str]:
    roles = ("split", "group", "start", "end", "segment")
    told = [
        key
        for key in keys
        if key != "caption"
        and (key == "dataset" or hinted_role(key) or any(rank(r, key) < UNNAMED for r in roles))
    ]
    return told and [*told, *(key for key in keys if rank("fps", key) < UNNAMED)]


def _msrvtt_splits(document: Document, ids: list[str]) -> dict[str, Split]:
    """Anyone may name a clip video1, so it takes all of MSR-VTT's ids, or its name on the file."""
    if not all(map(is_msrvtt_name, ids)):
        return {}
    if len(ids) < CLIPS and not re.search("msr.?vtt", base_name(document.name).lower()):
        document.warn("if this is part of MSR-VTT, name it MSR_VTT.json for the standard split.")
        return {}
    return {id: standard_split(id) for id in ids}
