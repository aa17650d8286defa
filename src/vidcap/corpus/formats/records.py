"""A user's own JSON or JSON Lines: records, or a mapping from each video to its captions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from vidcap.corpus.columns import SPAN, Columns, columns, heading_key, seconds
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.schema import infer_columns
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
        return record_entries(_records(document.parse_json(partial(_object, document))), document)


def record_entries(placed: Iterable[Placed], document: Document) -> Iterator[Entry]:
    """Records with the same keys are read as one table."""
    records = list(placed)
    tables: dict[tuple[str, ...], list[Placed]] = defaultdict(list)
    for place, record in records:
        if not isinstance(record, dict):
            raise document.error("this should be an object with `video` and `caption`.", place)
        tables[tuple(record)].append((place, record))
    headers = {}
    for keys, table in tables.items():
        place, rows = table[0][0], [_shown(record) for _, record in table]
        header = headers[keys] = infer_columns(columns(keys), rows, document, place)
        if not header.complete and not header.lists_videos and "video" in header.roles:
            document.warn(f"{place} has no `caption`, only {', '.join(keys)}.")
    for place, record in records:
        yield from _entries(record, headers[tuple(record)], document, place)


def _shown(record: dict[str, Any]) -> list[str]:
    span = _span_key(record)
    return ["" if each is None or key == span else str(each) for key, each in record.items()]


def _span_key(record: dict[str, Any]) -> str | None:
    """The key of a [start, end], or of a list with one for each caption."""
    if "timestamps" in record:
        return "timestamps"
    lists = (key for key, each in record.items() if each and isinstance(each, list))
    key = next((key for key in lists if SPAN.fullmatch(heading_key(key))), None)
    if key is None or "start" in columns(tuple(record)).roles:
        return None
    first = record[key][0]
    is_pair = len(record[key]) == 2 and not isinstance(first, dict)
    return key if is_pair or isinstance(first, list) else None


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


def _entries(
    record: dict[str, Any], header: Columns, document: Document, place: str
) -> Iterator[Entry]:
    values = list(record.values())
    cells = [""] * len(values)
    captions: list[Any] = []
    for role, indices in header.roles.items():
        for index in indices:
            if role == "caption":
                captions += values[index] if isinstance(values[index], list) else [values[index]]
            else:
                cells[index] = text(values[index], document, place)
    entry = header.entry(cells, document, place)
    if key := _span_key(record):
        spans = record[key]
        if isinstance(spans, list) and len(spans) == 2 and not isinstance(spans[0], list):
            entry = _during(entry, spans, document, place)
        elif isinstance(spans, list) and len(spans) == len(captions):  # As in ActivityNet Captions.
            for caption, span in zip(captions, spans, strict=True):
                part = entry._replace(captions=[text(caption, document, place)])
                yield _during(part, span, document, place)
            return
        else:
            raise document.error(f'"{key}" needs a [start, end] for each caption.', place)
    nested = [each for each in captions if isinstance(each, dict)]
    for inner in nested:  # Captions with keys of their own, perhaps a start and an end.
        if "caption" not in columns(tuple(inner)).roles:
            raise document.error(f"{str(inner)[:60]} has no `caption`. Rename its key.", place)
        inner = {k: each for k, each in inner.items() if "video" not in columns((k,)).roles}
        own = infer_columns(columns(tuple(inner)), [_shown(inner)], document, place)
        for part in _entries(inner, own, document, place):
            timed = entry if part.start is None and part.end is None else part
            whole = entry._replace(captions=part.captions, start=timed.start, end=timed.end)
            yield whole
            if part.split:
                yield whole._replace(captions=(), split=part.split)
    plain = [text(each, document, place) for each in captions if not isinstance(each, dict)]
    if plain or not nested:
        yield entry._replace(captions=plain)


def _during(entry: Entry, span: Any, document: Document, place: str) -> Entry:
    if not isinstance(span, list) or len(span) != 2:
        raise document.error(f"the timestamp {span} should be [start, end].", place)
    start, end = (seconds(text(time, document, place), document, place) for time in span)
    return entry._replace(start=start, end=end)
