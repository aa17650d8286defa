"""COCO captions: `images`, and `annotations` that refer to them. MSR_VTT.json is one."""

import re
from collections.abc import Iterator

from vidcap.config.annotations import Columns
from vidcap.corpus.clips import Split
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.entries import listing_entries
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.formats.msrvtt import CLIPS, is_msrvtt_name, standard_split
from vidcap.corpus.listing import Item, Listing, Wanted
from vidcap.corpus.names import base_name
from vidcap.corpus.values import field, first_has, section, text

_COLUMNS = Columns(video="file_name", id="id", caption=("caption",))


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
        images: dict[str, Item] = {}
        items: dict[str, Item] = {}
        for number, image in enumerate(
            section(document, "images") if content.get("images") else [], 1
        ):
            place = f'item {number} of "images"'
            id = field(image, "id", document, place)
            item = image | _item(id, text(image.get("file_name"), document, place))
            if images.setdefault(id, item) != item:
                raise document.error(f'the id "{id}" is used twice. Give each its own.', place)
            items[place] = item
        annotations = section(document, "annotations") if labelled else []
        are_plain = all(each.keys() <= {"id", "image_id", "caption"} for each in annotations)
        for number, each in enumerate(annotations, 1):
            place = f'item {number} of "annotations"'
            id, caption = (field(each, key, document, place) for key in ("image_id", "caption"))
            if id not in images and content.get("images"):
                raise document.error(
                    f'"{id}" has annotations, but is not among "images". '
                    "Add it there, or remove its annotations."
                )
            if id not in images:
                items[f'"{id}"'] = images[id] = _item(id)
            if are_plain:
                images[id]["caption"].append(caption)
            else:  # It may have a segment or a split of its own.
                own = {key: value for key, value in each.items() if key not in ("id", "image_id")}
                items[place] = images[id] | own | {"caption": [caption]}
        standard = _msrvtt_splits(document, list(images))
        for entry in listing_entries(Listing(document, "COCO captions", items), Wanted(_COLUMNS)):
            yield entry._replace(split=entry.split or standard.get(entry.alias or ""))


def _item(id: str, file_name: str = "") -> Item:
    return {"id": id, "file_name": file_name or id, "caption": []}


def _msrvtt_splits(document: Document, ids: list[str]) -> dict[str, Split]:
    """Anyone may name a clip video1, so it takes all of MSR-VTT's ids, or its name on the file."""
    if not all(map(is_msrvtt_name, ids)):
        return {}
    if len(ids) < CLIPS and not re.search("msr.?vtt", base_name(document.name).lower()):
        document.warn("if this is part of MSR-VTT, name it MSR_VTT.json for the standard split.")
        return {}
    return {id: standard_split(id) for id in ids}
