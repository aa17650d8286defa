"""A user's own JSON or JSON Lines: records, or a mapping from each video to its captions."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from vidcap.corpus.columns import columns, seconds
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.splits import SPLIT_NAMES
from vidcap.corpus.values import text

Placed = tuple[str, Any]  # Where a record is, and the record.
_SAMPLE = 100


class Records(FileFormat):
    def recognises(self, document: Document) -> bool:
        sample = [record for _, record in islice(_records(document.json), _SAMPLE)]
        headers = [columns(tuple(record)) for record in sample if isinstance(record, dict)]
        return any(header.complete for header in headers) or (
            bool(headers) and all(header.lists_videos for header in headers)
        )

    def entries(self, document: Document) -> Iterator[Entry]:
        if not self.recognises(document):
            raise document.error("no records have `video` and `caption`. Check `format`.")
        checked = set()
        for place, record in _records(document.parse_json(partial(_object, document))):
            if not isinstance(record, dict):
                raise document.error("this should be an object with `video` and `caption`.", place)
            header = columns(tuple(record))
            if header.headings not in checked:
                checked.add(header.headings)
                header.check(document, place)
                if not header.complete and not header.lists_videos and "video" in header.roles:
                    document.warn(f"{place} has no `caption`, only {', '.join(record)}.")
            yield from _entries(record, document, place)


def _object(document: Document, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers keep the last of a repeated key, which would lose captions."""
    if len(mapping := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise document.error(f'an object has the key "{key}" twice. Give it once, with a list.')
    return mapping


def _is_table(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and "video" in columns(tuple(first)).roles


def _records(content: Any, within: str = "") -> Iterator[Placed]:
    """Bring each of the usual layouts to a series of records."""
    if isinstance(content, list):
        yield from ((f"record {n}{within}", record) for n, record in enumerate(content, 1))
    elif not isinstance(content, dict) or not content:
        return
    elif (splits := _splits(content)) and not within:
        for split in splits:
            for place, record in _records(content[split], f' of "{split}"'):
                stated = not isinstance(record, dict) or "split" in columns(tuple(record)).roles
                yield place, record if stated else {**record, "split": split}
    elif len(content) < _SAMPLE and (header := columns(tuple(content))).complete:
        videos = content[header.headings[header.roles["video"][0]]]
        if _is_table(videos):
            yield from _records(videos, within)
        else:
            yield from _records(_rows(content, videos), within)
    elif len(tables := [key for key in content if _is_table(content[key])]) == 1:
        yield from _records(content[tables[0]], f' of "{tables[0]}"')
    elif _maps_videos(content):
        for video, value in content.items():
            record = value if isinstance(value, dict) else {"caption": value}
            yield f'"{video}"{within}', {"video": video, **record}


def _splits(content: dict[str, Any]) -> list[str]:
    """The keys of {"train": ..., "test": ...}; but a video may be named "test" too."""

    def holds_clips(value: Any) -> bool:
        if isinstance(value, dict):
            return not _is_captioned(value) and _maps_videos(value)
        return _is_table(value)

    named = [key for key in content if key.lower() in SPLIT_NAMES]
    return named if any(holds_clips(content[key]) for key in named) else []


def _rows(content: dict[str, Any], videos: Any) -> list[Any]:
    """The records of a table stored by column, as pandas does; or else the one record."""
    if isinstance(videos, dict) and all(isinstance(each, dict) for each in content.values()):
        return [{key: column.get(row) for key, column in content.items()} for row in videos]
    lengths = {len(each) if isinstance(each, list) else None for each in content.values()}
    if isinstance(videos, list) and len(lengths) == 1:
        return [dict(zip(content, row, strict=True)) for row in zip(*content.values(), strict=True)]
    return [content]


def _maps_videos(content: dict[str, Any]) -> bool:
    """Whether the values are mostly captions, and not some other file's settings."""
    sample = list(islice(content.values(), _SAMPLE))
    return 2 * sum(map(_is_captioned, sample)) >= len(sample)


def _is_captioned(value: Any) -> bool:
    if isinstance(value, list):
        return not value or any(map(_is_captioned, value))
    if isinstance(value, dict):
        return "caption" in columns(tuple(islice(value, _SAMPLE))).roles
    return value is None or (isinstance(value, str) and (" " in value or not value.isascii()))


def _entries(record: dict[str, Any], document: Document, place: str) -> Iterator[Entry]:
    header, values = columns(tuple(record)), list(record.values())
    cells = [""] * len(values)
    captions: list[Any] = []
    for role, indices in header.roles.items():
        for index in indices:
            if role == "caption":
                captions += values[index] if isinstance(values[index], list) else [values[index]]
            else:
                cells[index] = text(values[index], document, place)
    entry = header.entry(cells, document, place)
    if "timestamps" in record:  # ActivityNet Captions' layout: a [start, end] for each sentence.
        spans = record["timestamps"]
        if not isinstance(spans, list) or len(spans) != len(captions):
            raise document.error('"timestamps" needs a [start, end] for each caption.', place)
        for caption, span in zip(captions, spans, strict=True):
            if not isinstance(span, list) or len(span) != 2:
                raise document.error(f"the timestamp {span} should be [start, end].", place)
            start, end = (seconds(text(time, document, place), document, place) for time in span)
            yield entry._replace(captions=[text(caption, document, place)], start=start, end=end)
        return
    nested = [each for each in captions if isinstance(each, dict)]
    for inner in nested:  # Captions with keys of their own, perhaps a start and an end.
        if "caption" not in columns(tuple(inner)).roles:
            raise document.error(f"{str(inner)[:60]} has no `caption`. Rename its key.", place)
        for part in _entries(inner, document, place):
            timed = entry if part.start is None and part.end is None else part
            yield entry._replace(captions=part.captions, start=timed.start, end=timed.end)
    plain = [text(each, document, place) for each in captions if not isinstance(each, dict)]
    if plain or not nested:
        yield entry._replace(captions=plain)
