"""JSON and Parquet: finding the items in a tree of values."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from vidcap.corpus.document import Document
from vidcap.corpus.gather import check_size
from vidcap.corpus.headings import COMPOUND, has_word, names, rank, suggests
from vidcap.corpus.listing import Item, Listing, Wanted, list_of
from vidcap.corpus.splits import is_split
from vidcap.corpus.unnest import turn
from vidcap.corpus.values import first, first_has, is_prose, word_count

_MANY = 100  # So many keys are no fields, and enough to judge by.


def parquet_listing(document: Document) -> Listing:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(document.data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        check_size(document.name, max(unpacked, 50 * file.metadata.num_rows))
        # Not the videos' own bytes, which a file may embed.
        kinds = {each.path: (each.physical_type, each.logical_type.type) for each in file.schema}
        columns = [path for path, kind in kinds.items() if kind != ("BYTE_ARRAY", "NONE")]
        items = file.read(columns, use_threads=False).to_pylist()
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise document.error(f"this Parquet file is damaged ({error}). Get it again.") from error
    return Listing(document, "Parquet", {f"row {n}": item for n, item in enumerate(items, 1)})


def json_listing(document: Document, wanted: Wanted) -> Listing:
    if document.split and not wanted.predictions and _are_names(document.json):
        return list_of("video", document)
    listing = Listing(document, "JSON", {})
    for place, item in _items(document.json, wanted):
        if isinstance(item, list) and len(item) > 1:  # [[id, caption], ...]
            item = {str(number): value for number, value in enumerate(item, 1)}
        if isinstance(item, dict):
            listing.items[place] = item
        else:
            document.leave_out("this should be an object with `video` and `caption`.", place)
    if not listing.items:  # So it is some other JSON.
        document.bad_rows.clear()
    return listing


def _items(content: Any, wanted: Wanted, within: str = "") -> Iterator[tuple[str, Any]]:
    """A list holds items. An object's keys are fields, or splits and wrappers, or else videos."""
    if isinstance(content, list):
        if _are_rows(content) and wanted.is_under(header := list(map(str, content[0]))):
            content = [dict(zip(header, row, strict=False)) for row in content[1:]]
        noun = "item" if wanted.predictions else "record"
        yield from ((f"{noun} {n}{within}", item) for n, item in enumerate(content, 1))
    elif not (isinstance(content, dict) and content):
        return
    elif _are_rows(content.get("data")) and isinstance(content.get("columns"), list):
        yield from _items([content["columns"], *content["data"]], wanted, within)
    elif _has_fields(content, wanted):
        yield from _items(_by_row(content), wanted, within)
    elif parts := _parts(content, wanted):
        for key, part in parts.items():
            for place, item in _items(part, wanted, f' of "{key}"{within}'):
                yield place, _in_split(item, key) if is_split(key) else item
    elif _maps_videos(content, wanted):
        numbered = all(map(str.isdigit, content))
        for key, value in content.items():
            # Captions may stand under their own ids or times.
            is_item = _has_caption(value) or not all(re.search(r"\d", k) for k in _keys(value))
            item = value if is_item or value == {} else {"caption": value}
            counts_rows = numbered and names("video", *item)
            yield f'"{key}"{within}', item if counts_rows else {"video": key, **item}
    elif not within:
        yield from _items([content], wanted)


def _has_fields(content: Item, wanted: Wanted) -> bool:
    """Whether this is one item, or a table stored by column."""
    keys = _keys(content)
    if len(keys) == _MANY or any(_names_videos(e, wanted) for e in (content, *content.values())):
        return False
    videos = [content[key] for key in keys if names("video", key) and not _is_table(content[key])]
    is_item = videos and (suggests("caption", *keys) or not any(map(_is_captioned, videos)))
    return bool(is_item or {"messages", "conversations"} & {*keys} or wanted.is_under(keys))


def _by_row(content: Item) -> list[Any]:
    """The rows of a table that is stored by column; or else the one item."""
    keys, columns = list(content), list(content.values())
    if all(isinstance(column, dict) for column in columns):
        return [{key: content[key].get(row) for key in keys} for row in columns[0]]
    if not all(isinstance(column, list) and not turn(first(column)) for column in columns):
        return [content]
    is_even = len(set(map(len, columns))) == 1
    rows = (dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True))
    return list(rows) if is_even else [content]


def _parts(content: Item, wanted: Wanted) -> Item:
    """The values that hold the clips, where the keys are no videos."""
    ours, theirs = ("prediction", "reference")[:: 1 if wanted.predictions else -1]

    def holds_clips(key: str, value: Any) -> bool:
        """A video may be named "test" or "data" too, and then holds only its own captions."""
        is_named = is_split(key) or names("wrapper", key) or has_word(ours, key)
        if _is_table(value):
            is_alone = sum(isinstance(each, list) for each in content.values()) == 1
            is_of_one = _has_caption(value[0]) and not suggests("video", *value[0])
            return (is_named or is_alone) and not is_of_one
        if _are_names(value):
            return is_split(key) and sum(map(is_split, keys)) > 1
        return is_named and _maps_videos(value, wanted) and not _has_caption(value)

    if any(map(wanted.is_clip, keys := _keys(content))):
        return {}
    parts = {
        key: value
        for key, value in content.items()
        if _names_videos(value, wanted) or (len(keys) < _MANY and holds_clips(key, value))
        if not has_word(theirs, key)
    }
    for is_best in (is_split, partial(has_word, ours)):
        if best := {key: part for key, part in parts.items() if is_best(key)}:
            return best
    return _joined(parts) or {k: v for k, v in parts.items() if names("wrapper", k)} or parts


def _keys(value: Any) -> list[str]:
    """Some keys of an object."""
    return list(islice(value, _MANY)) if isinstance(value, dict) else []


def _are_rows(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(row, list) for row in value)


def _is_table(value: Any) -> bool:
    return first_has(value) and not turn(value[0])


def _names_videos(value: Any, wanted: Wanted) -> bool:
    """Whether this is a list of items that each name a video, or an object of known clips."""
    if not _is_table(value):
        return any(map(wanted.is_clip, _keys(value)))
    keys = _keys(value[0])
    return names("video", *keys) or bool(wanted.columns.video and wanted.is_under(keys))


def _maps_videos(value: Any, wanted: Wanted) -> bool:
    """Whether an object's values are mostly captions, and not some file's settings."""
    keys = _keys(value)
    captioned = sum(_is_captioned(value[key]) for key in keys)
    return any(map(wanted.is_clip, keys)) or 2 * captioned >= max(len(keys), 1)


def _are_names(value: Any) -> bool:
    are_plain = isinstance(value, list) and all(isinstance(each, str | int) for each in value)
    return are_plain and bool(value) and not is_prose(value, 2)


def _has_caption(item: Any) -> bool:
    return any(rank("caption", key) <= COMPOUND for key in _keys(item))


def _is_captioned(value: Any) -> bool:
    if isinstance(value, list):
        return not value or word_count(value) > 3 or any(map(_is_captioned, value))
    if isinstance(value, dict):
        inner = (each for each in islice(value.values(), _MANY) if each)
        return _has_caption(value) or any(map(_is_captioned, inner))
    return value is None or (isinstance(value, str) and (" " in value or not value.isascii()))


def _in_split(item: Any, split: str) -> Any:
    item = {"video": item} if isinstance(item, str | int) else item
    is_open = isinstance(item, dict) and not names("split", *item)
    return {**item, "split": split} if is_open else item


def _joined(parts: Item) -> Item:
    """A table of videos and one of their captions, as one; empty if they are not that."""
    tables = [t for t in parts.values() if _is_table(t) and all(isinstance(i, dict) for i in t)]
    if not len(tables) == len(parts) == 2:
        return {}
    (_, videos), (name, captions) = sorted(parts.items(), key=lambda part: _has_caption(part[1][0]))
    link = min(captions[0], key=partial(rank, "video"), default="")
    for key in () if _has_caption(videos[0]) else (link, "id"):
        by_id = {str(video[key]): video for video in videos if key in video}
        if all(str(caption.get(link)) in by_id for caption in captions):
            # The videos' own fields name the file, so the captions' link to them goes.
            own = [{k: v for k, v in each.items() if k not in (link, "id")} for each in captions]
            return {name: [a | by_id[str(b[link])] for a, b in zip(own, captions, strict=True)]}
    return {}
