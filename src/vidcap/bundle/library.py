"""A collection's records and thumbnails, stored by content so that no video is captioned twice."""

import base64
import json
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from tqdm import tqdm

from vidcap.bundle.records import Job, Record, one_video
from vidcap.files.formats import Format
from vidcap.files.packs import Store
from vidcap.video.source import BadVideoError, Source

THUMBNAIL_HEIGHT = 90
_ENTRY = Format("library_entry", 1)
logger = logging.getLogger(__name__)


def caption_sources(
    sources: Sequence[Source], folder: Path, caption: Callable[[Iterable[Job]], Generator[Record]]
) -> dict[str, str]:
    """Add what the store lacks. Returns the cause for each id that got no record at all."""
    store, causes = Store(folder, _ENTRY), {}
    todo = [*{source.key: source for source in sources if source.key not in store}.values()]
    checks = {}

    def jobs() -> Iterator[Job]:
        for source in todo:
            checks[source.key] = source.watch()
            yield Job(source.path, span=(source.start, source.end))

    with closing(caption(jobs())) as stream:
        for source in tqdm(todo, "Captioning", unit="video", disable=not todo):
            records = list(one_video(stream))
            checks.pop(source.key)()
            if "error" in records[0]:  # Not stored, since the cause may pass.
                causes[source.key] = records[0]["error"]
                logger.warning(records[0]["error"])
                continue
            _add_thumbnails(source, [each for each in records if "error" not in each])
            with store.add(source.key) as entry:
                entry.write(json.dumps(records).encode())
    store.fold(source.key for source in sources)
    logger.info("Captioned %d videos.", len(todo) - len(causes))
    return {source.id: causes[source.key] for source in sources if source.key in causes}


def stored_records(
    paths: Mapping[str, str],  # Of every video, by id and in order.
    keys: Mapping[str, str],
    folders: Mapping[str, Path],
    failed: Mapping[str, str],
) -> Iterator[Record]:
    store = cache(lambda folder: Store(folder, _ENTRY))
    for id, path in paths.items():
        if id in failed:
            yield {"id": id, "path": path, "error": failed[id]}
            continue
        with store(folders[id]).open(keys[id]) as entry:
            records = json.load(entry)
        yield from (record | {"id": id, "path": path} for record in records)


def _add_thumbnails(source: Source, records: Sequence[Record]) -> None:
    from vidcap.video.thumbnails import thumbnails

    middles = [(each["start"] + each["end"]) / 2 - (source.start or 0) for each in records]
    with suppress(BadVideoError):  # It broke after its first shots, as its last record says.
        for record, jpeg in zip(
            records, thumbnails(source, middles, THUMBNAIL_HEIGHT), strict=True
        ):
            record["thumbnail"] = base64.b64encode(jpeg).decode()
