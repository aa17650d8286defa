"""A collection's records and thumbnails, stored by content so that no video is captioned twice.

Entries never change. If an error that may pass cuts a video short, a later try that gets further
is stored beside it, as KEY.1, KEY.2 and so on.
"""

import base64
import json
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from tqdm import tqdm

from vidcap.captioning.cut import Video, unreadable
from vidcap.captioning.describer import Clip
from vidcap.captioning.records import Record, may_pass, one_video
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests, digest
from vidcap.files.formats import Format
from vidcap.files.packs import Store
from vidcap.video.source import BadVideoError, Frames, Source

THUMBNAIL_HEIGHT = 90
_ENTRY = Format("library_entry", 1)
logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    keys: dict[str, str] = field(default_factory=dict)  # By id, of those that have a caption.
    failed: dict[str, str] = field(default_factory=dict)  # The others' errors.
    unfinished: list[str] = field(default_factory=list)  # The ids whose errors may pass.


def caption_sources(
    sources: Sequence[Source],
    folder: Path,
    caption: Callable[[Iterable[Video]], Generator[Record]],
    digests: ContentDigests,
    known: Mapping[str, str],  # Each id's entry when it was last seen, for one that now can't be.
    beside: Callable[[Path], list[Path]] = lambda video: [],  # These count as its content.
) -> Outcome:
    """Add what the store lacks."""
    from vidcap.video.corrections import corrections

    store, outcome = Store(folder, _ENTRY), Outcome()
    latest, keys, errors = _latest_tries(store), dict[str, str](), dict[str, Record]()
    todo: dict[str, tuple[Source, Video]] = {}
    for source in sources:
        # Before its digest is taken.
        video = Video(Clip(source.path, source.start, source.end), beside=beside)
        try:
            own, *others = map(digests.of, [source.path, *beside(source.path)])
            content = digest([own, *others]) if others else own
            now = replace(source, digest=content, corrections=corrections(source.path))
        except (OSError, BadVideoError) as error:
            # If it was out of sight when the run was planned, its return will show as a change.
            outcome.unfinished += [source.id] * source.verify
            file = Path(getattr(error, "filename", None) or source.path)
            cause = str(unreadable(file, error) if isinstance(error, OSError) else error)
            if known.get(source.id, "") in store:
                outcome.keys[source.id] = known[source.id]
            else:
                outcome.failed[source.id] = cause
                logger.warning(cause)
            continue
        keys[source.id] = key = now.key
        old = _read(store, latest[key]) if key in latest else []
        if not old or may_pass(old[-1]):
            video.done = _end(old)
            todo.setdefault(key, (source, video))

    with closing(caption(video for _, video in todo.values())) as stream:
        for key, (source, _) in tqdm(todo.items(), "Captioning", unit="video", disable=not todo):
            old = _read(store, latest[key])[:-1] if key in latest else []
            *_, last = new = list(one_video(stream))
            if "error" in last:
                errors[key] = last
                logger.warning(last["error"])
            if "error" not in new[0] or (old and not may_pass(last)):
                lacking = [each for each in old + new if not {"error", "thumbnail"} & {*each}]
                add_thumbnails(source, source.start, lacking)
                latest[key] = f"{key}.{_try(latest[key]) + 1}" if old else key
                with store.add(latest[key]) as entry:
                    entry.write(json.dumps(old + new).encode())
    store.fold(latest[key] for key in keys.values() if key in latest)
    logger.info("Captioned %d videos.", len(todo) - len(errors))

    for source in (source for source in sources if source.id in keys):
        key = keys[source.id]
        if key in latest:
            outcome.keys[source.id] = latest[key]
        else:
            outcome.failed[source.id] = _moved(errors[key], str(source.path))["error"]
        outcome.unfinished += [source.id] * may_pass(errors.get(key, {}))
    return outcome


def stored_records(
    paths: Mapping[str, str],  # Of every video, by id and in order.
    keys: Mapping[str, str],
    folders: Mapping[str, Path],
    failed: Mapping[str, str],
) -> Iterator[Record]:
    store = cache(lambda folder: Store(folder, _ENTRY))
    for id, path in paths.items():
        if id in failed:
            yield Record(id=id, path=path, caption=None, error=failed[id], last=True)
        else:
            records = _read(store(folders[id]), keys[id])
            yield from (_moved(record, path) | {"id": id} for record in records)


def whole_records(folder: Path, outcome: Outcome, most_bad: float) -> dict[str, Record]:
    """Of uncut videos, for scoring. So none may be left out by chance, or by being blank."""
    failed, total = outcome.failed, len(outcome.keys) + len(outcome.failed)
    if unfinished := outcome.unfinished:
        raise VidcapError(f"{failed[unfinished[0]]} All that is finished is kept.")
    if len(failed) > max(most_bad * total, 1) or (failed and not outcome.keys):
        raise VidcapError(
            f"{len(failed)} of {total} videos got no caption, which is more than the dataset's "
            f"max_bad_videos. The first is {next(iter(failed.values()))}"
        )
    store = Store(folder, _ENTRY)
    return {id: _read(store, key)[0] for id, key in outcome.keys.items()}


def _latest_tries(entries: Iterable[str]) -> dict[str, str]:
    """The entry that holds the most of each video, by the video's key."""
    return {entry.partition(".")[0]: entry for entry in sorted(entries, key=_try)}


def _try(entry: str) -> int:
    return int(entry.partition(".")[2] or 0)


def _read(store: Store, key: str) -> list[Record]:
    with store.open(key) as entry:
        records: list[Record] = json.load(entry)
    return records


def _end(records: Iterable[Record]) -> float:
    return max((each["end"] or 0 for each in records if "error" not in each), default=0)


def _moved(record: Record, path: str) -> Record:
    if "error" in record:
        record = record | {"error": record["error"].replace(str(record["path"]), path, 1)}
    return record | {"path": path}


def add_thumbnails(clip: Source | Frames, first: float | None, records: Sequence[Record]) -> None:
    """`first` is the time in the video at which the clip begins."""
    from vidcap.video.thumbnails import thumbnails

    middles = [((each["start"] or 0) + (each["end"] or 0)) / 2 - (first or 0) for each in records]
    with suppress(BadVideoError):  # It broke after its first shots, as its last record says.
        for record, jpeg in zip(records, thumbnails(clip, middles, THUMBNAIL_HEIGHT), strict=True):
            record["thumbnail"] = base64.b64encode(jpeg).decode()
