"""JSON and Parquet: finding the records in a tree of values."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from vidcap.corpus.containers.base import Record, Request, Table, list_of_videos
from vidcap.corpus.containers.grid import implied_columns
from vidcap.corpus.document import Document
from vidcap.corpus.gather import check_size
from vidcap.corpus.headings import (
    PREDICTION,
    REFERENCE,
    UNNAMED,
    UNUSUAL,
    VAGUE,
    best_rank,
    has_word,
    heading_key,
    rank,
)
from vidcap.corpus.splits import is_split
from vidcap.corpus.unnest import is_turn
from vidcap.corpus.values import is_prose, word_count

Placed = tuple[str, Any]  # Where a record is, and the record.
_SAMPLE = 100
_CHATS = ("messages", "conversations")
_WRAPPER = re.compile(
    "data(base|set)?|db|(result|annotation|video|caption|clip|item|sample|record|row|log)s?"
)


def parquet_table(document: Document) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(document.data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        unpacked = sum(group.total_byte_size for group in groups)
        check_size(document.name, max(unpacked, 50 * file.metadata.num_rows))
        # Not the videos' own bytes, which a file may embed.
        columns = [
            column.path
            for column in file.schema
            if (column.physical_type, column.logical_type.type) != ("BYTE_ARRAY", "NONE")
        ]
        records = file.read(columns, use_threads=False).to_pylist()
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise document.error(f"this Parquet file is damaged ({error}). Get it again.") from error
    return Table(document, "Parquet", [f"row {n + 1}" for n in range(len(records))], records)


def json_table(document: Document, request: Request) -> Table:
    table = Table(document, "JSON", [], [])
    content = document.parse_json(partial(_without_repeats, document))
    if content and document.split and not request.predictions and _are_names(content):
        return list_of_videos(document, "item", content)
    placed = list(_Search(request).records(content))
    first = placed[0][1] if placed else None
    if isinstance(first, list) and len(first) > 1:  # [[id, caption], ...]
        table.implied = implied_columns(list(map(str, first)), request)
    for place, record in placed:
        if table.implied and isinstance(record, list):
            record = {str(number): value for number, value in enumerate(record, 1)}
        if isinstance(record, dict):
            table.places.append(place)
            table.records.append(record)
        else:
            document.leave_out("this should be an object with `video` and `caption`.", place)
    if not table.records:  # So it is some other JSON.
        document.bad_rows.clear()
    return table


def _without_repeats(document: Document, pairs: list[tuple[str, Any]]) -> Record:
    """Parsers keep the last of a repeated key, which would lose captions."""
    if len(mapping := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise document.error(f'an object has the key "{key}" twice. Give it once, with a list.')
    return mapping


class _Search:
    """Descends through splits and wrappers, to a list of records or a mapping from videos."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.noun = "item" if request.predictions else "record"

    def records(self, content: Any, within: str = "") -> Iterator[Placed]:
        if isinstance(content, list):
            yield from ((f"{self.noun} {n}{within}", each) for n, each in enumerate(content, 1))
        elif not isinstance(content, dict) or not content:
            return
        elif not within and not content.keys().isdisjoint(_CHATS):
            yield f"{self.noun} 1", content
        elif splits := self._splits(content):
            for split in splits:
                for place, record in self.records(content[split], f' of "{split}"{within}'):
                    yield place, _in_split(record, split)
        elif rows := self._rows(content):
            yield from self.records(rows, within)
        elif parts := self._parts(content):
            for key, part in parts.items():
                yield from self.records(part, f' of "{key}"{within}')
        elif self._maps_videos(content):
            numbered = all(map(str.isdigit, content))
            for key, value in content.items():
                record = value if _has_fields(value) else {"caption": value}
                counts_rows = numbered and best_rank("video", list(record)) < 3
                yield f'"{key}"{within}', record if counts_rows else {"video": key, **record}
        elif not within:
            yield f"{self.noun} 1", content

    def _splits(self, content: Record) -> list[str]:
        """The keys of {"train": ..., "test": ...}; but a video may be named "test" too."""
        named = [key for key in islice(content, _SAMPLE) if is_split(key)]
        lists = len(named) > 1 and all(_are_names(content[key]) for key in named)
        return named if lists or any(self._holds_clips(content[key]) for key in named) else []

    def _rows(self, content: Record) -> list[Any]:
        """The records of a table stored by column, as pandas does; or else the one record."""
        if {"columns", "data"} <= content.keys() and _are_names(content["columns"], spaced=True):
            rows = content["data"] if isinstance(content["data"], list) else []
            lists = (row for row in rows if isinstance(row, list))
            return [dict(zip(content["columns"], row, strict=False)) for row in lists]
        if len(content) >= _SAMPLE:
            return []
        keys = list(content)
        video = self.request.columns.video or min(keys, key=partial(rank, "video"))
        told = best_rank("video", keys) < VAGUE and best_rank("caption", keys) < UNNAMED
        if not (told or self.request.is_complete(keys) or self.request.is_named_by(keys)):
            return []
        videos = content.get(video)
        if isinstance(videos, dict) and all(isinstance(each, dict) for each in content.values()):
            return [{key: column.get(row) for key, column in content.items()} for row in videos]
        if self._holds_clips(videos) or any(map(self._is_listing, content.values())):
            return []
        lengths = {len(each) if isinstance(each, list) else None for each in content.values()}
        if isinstance(videos, list) and len(lengths) == 1:
            return [
                dict(zip(keys, row, strict=True)) for row in zip(*content.values(), strict=True)
            ]
        return [content]

    def _parts(self, content: Record) -> Record:
        """The values that hold the clips, where the keys are no videos."""
        if len(content) >= _SAMPLE and not all(map(self._is_listing, content.values())):
            return {}
        parts = {key: value for key, value in content.items() if self._holds_clips(value)}
        wanted, unwanted = (PREDICTION, REFERENCE)[:: 1 if self.request.predictions else -1]
        named = [key for key in parts if has_word(wanted, key)] or [
            key for key in parts if _WRAPPER.fullmatch(heading_key(key))
        ]
        tables = {k: v for k, v in parts.items() if _is_table(v) and not has_word(unwanted, k)}
        if len(tables) == 2 and (joined := _joined(tables)):
            return joined
        if len(named) == 1:
            return {named[0]: parts[named[0]]}
        if len(tables) == 1 and (len(parts) == 1 or self._is_listing(*tables.values())):
            inner_ids = len(content) > 1 and all(isinstance(v, list) for v in content.values())
            return tables if not inner_ids or self._is_listing(*tables.values()) else {}
        return tables if all(map(self._is_listing, tables.values())) else {}

    def _is_listing(self, value: Any) -> bool:
        """Whether this is a list of records that each name their own video."""
        if not _is_table(value):
            return False
        keys = list(value[0])
        named = bool(self.request.columns.video) and self.request.is_named_by(keys)
        return named or best_rank("video", keys) < VAGUE

    def _holds_clips(self, value: Any) -> bool:
        if isinstance(value, dict):
            return bool(value) and not _has_caption(value) and self._maps_videos(value)
        return _is_table(value) and (
            self._is_listing(value)
            or best_rank("video", list(value[0])) == VAGUE
            or "doc_id" in value[0]
            or (len(value) > 1 and not _has_caption(value[0]) and _is_captioned(value))
        )

    def _maps_videos(self, content: Record) -> bool:
        """Whether the values are mostly captions, and not some other file's settings."""
        if any(map(self.request.is_clip, islice(content, _SAMPLE))):
            return True
        some = list(islice(content.values(), _SAMPLE))
        return 2 * sum(map(_is_captioned, some)) >= len(some)


def _is_table(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and not is_turn(first)


def _are_names(value: Any, spaced: bool = False) -> bool:
    if not isinstance(value, list) or not all(isinstance(each, str | int) for each in value):
        return False
    return all(isinstance(each, str) for each in value) if spaced else not is_prose(value, 2)


def _has_caption(record: Record) -> bool:
    return best_rank("caption", list(islice(record, _SAMPLE))) <= UNUSUAL


def _has_fields(value: Any) -> bool:
    """Whether this is a record, and not captions under their own ids or times."""
    if not isinstance(value, dict):
        return False
    return _has_caption(value) or not all(any(map(str.isdigit, key)) for key in value)


def _is_captioned(value: Any) -> bool:
    if isinstance(value, list):
        return not value or word_count(value) > 3 or any(map(_is_captioned, value))
    if isinstance(value, dict):
        inner = (each for each in islice(value.values(), _SAMPLE) if each)
        return _has_caption(value) or any(map(_is_captioned, inner))
    return value is None or (isinstance(value, str) and (" " in value or not value.isascii()))


def _in_split(record: Any, split: str) -> Any:
    if isinstance(record, str | int):
        return {"video": record, "split": split}
    stated = not isinstance(record, dict) or best_rank("split", list(record)) < UNNAMED
    return record if stated else {**record, "split": split}


def _joined(tables: dict[str, list[Any]]) -> Record:
    """One table of videos and one of their captions, as one table; empty if they are not that."""
    (_, videos), (name, captions) = sorted(tables.items(), key=lambda t: _has_caption(t[1][0]))
    records = [*videos, *captions]
    if _has_caption(videos[0]) or not all(isinstance(record, dict) for record in records):
        return {}
    reference = min(captions[0], key=partial(rank, "video"), default="")
    for key in (reference, "id"):
        by_id = {str(video[key]): video for video in videos if key in video}
        if all(str(caption.get(reference)) in by_id for caption in captions):
            # The videos' own fields name the file, so the captions' reference to them goes.
            return {
                name: [
                    {**{k: v for k, v in caption.items() if k not in (reference, "id")}, **video}
                    for caption in captions
                    for video in [by_id[str(caption[reference])]]
                ]
            }
    return {}
