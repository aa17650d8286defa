"""COCO captions: `images`, and `annotations` that refer to them. MSR_VTT.json is one."""

import re
from collections.abc import Iterator
from typing import Any

from vidcap.corpus.clips import Split
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.names import base_name
from vidcap.corpus.values import captions_by, field, first_has, section, text

_MSRVTT_CLIPS, _MSRVTT_FIRST_VAL, _MSRVTT_FIRST_TEST = 10_000, 6513, 7010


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
        for id, (image, place) in images.items():
            name, split = (text(image.get(key), document, place) for key in ("file_name", "split"))
            yield Entry(
                name or id,
                captions.get(id, []),
                split or standard.get(id),
                alias=id,
                file=document.name,
                place=place,
            )


def _msrvtt_splits(document: Document, ids: list[str]) -> dict[str, Split]:
    """Anyone may name a clip video1, so it takes all of MSR-VTT's ids, or its name on the file."""
    if not all(re.fullmatch(r"video(0|[1-9]\d{0,3})", id) for id in ids):
        return {}
    if len(ids) < _MSRVTT_CLIPS and not re.search("msr.?vtt", base_name(document.name).lower()):
        document.warn("if this is part of MSR-VTT, name it MSR_VTT.json for the standard split.")
        return {}
    numbers = {id: int(id.removeprefix("video")) for id in ids}
    return {
        id: "train" if n < _MSRVTT_FIRST_VAL else "val" if n < _MSRVTT_FIRST_TEST else "test"
        for id, n in numbers.items()
    }
