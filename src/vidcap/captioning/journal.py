"""A file of JSON lines that gets each record as it is made, so that a killed run can go on.

A run only appends. Once it is through, it takes out what the file now has something better for.
"""

import fcntl
import json
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import Lock
from typing import IO

from vidcap.captioning.cut import Video, unreadable
from vidcap.captioning.describer import Clip
from vidcap.captioning.find import location
from vidcap.captioning.records import Record, as_json, failure, may_pass, one_video
from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path, short_name
from vidcap.files.digests import ContentDigests, digest
from vidcap.video.source import BadVideoError

VERSION = 1
_OPENING = b'{"path": '
logger = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class _Entry:
    """The lines of one video: of one content, in one place. Each is known by its offset."""

    path: str
    location: str | None  # Release 0.1 wrote none, so its `path` may start from another folder.
    digest: str | None
    captions: list[int] = field(default_factory=list)
    errors: list[int] = field(default_factory=list)
    end: float = 0  # Of its captions.
    failed: bool = False  # Its last line is an error.
    finished: bool = False

    @property
    def lines(self) -> list[int]:
        return self.captions + self.errors[-1:] * self.failed


class _Contents:
    """What a journal holds. A torn last line is cut off, once the rest has proved to be ours."""

    def __init__(self, file: IO[bytes], settings: str, overwrite: bool) -> None:
        entries: dict[object, _Entry] = {}
        self.foreign: list[int] = []
        offset = file.seek(0)
        for number, line in enumerate(file, 1):
            if _is_torn(line):
                file.truncate(offset)
                break
            if (record := _parsed(line)) and record["settings"] == settings:
                path, place, content = str(record["path"]), record.get("location"), record["digest"]
                key = place or path, not place, content
                entry = entries.setdefault(key, _Entry(path, place, content))
                entry.failed = "error" in record
                (entry.errors if entry.failed else entry.captions).append(offset)
                entry.end = entry.end if entry.failed else record["end"] or 0
                entry.finished = record["last"] and not may_pass(record)
            elif line.strip():
                if not overwrite:
                    raise _refusal(file.name, number, is_record=bool(record))
                self.foreign.append(offset)
            offset += len(line)
            if not line.endswith(b"\n"):
                file.write(b"\n")
                break
        self.at: dict[str, list[_Entry]] = defaultdict(list)
        for entry in entries.values():
            self.at[entry.location or location(entry.path)].append(entry)
        by_progress = sorted(entries.values(), key=lambda each: (not each.failed, each.end))
        self.furthest = {entry.digest: entry for entry in by_progress if entry.captions}

    def own(self, place: str, content: str | None) -> _Entry | None:
        """An entry with no location is not added to, so it counts only if it is finished."""
        same = (entry for entry in reversed(self.at.get(place, ())) if entry.digest == content)
        return next((entry for entry in same if entry.location or entry.finished), None)


@dataclass(slots=True)
class _Plan:
    video: Video
    location: str
    digest: str | None = None
    unreadable: BadVideoError | None = None
    old: Sequence[int] = ()  # The lines that need not be made again,
    borrowed: bool = False  # and whether they are those of the same content in another place.
    finished: bool = False


class Journal:
    """Each line also has the video's `location` and `digest`, and a digest of the `settings`."""

    def __init__(
        self,
        path: Path,
        overwrite: bool = False,
        beside: Callable[[Path], list[Path]] = lambda video: [],
    ) -> None:
        """With `overwrite`, lines of other settings, or that are no records, are replaced.

        `beside` gives the other files that count as a video's content.
        """
        if path.exists() and not path.is_file():
            raise VidcapError(f"{path} is not a plain file. Give --jsonl a file's name.")
        self.path, self._overwrite = path.resolve(), overwrite  # Rewriting must not replace a link.
        self.digests = ContentDigests(self._beside("digests"))
        self._were = self.digests.remembered()
        self.skipped, self._others = 0, beside

    def resume(
        self,
        clips: Sequence[Clip],
        identity: object,
        caption: Callable[[Iterable[Video]], Generator[Record]],
        has_gone: Callable[[str], bool],  # Of a location.
    ) -> Generator[Record]:
        """All the clips' records, in order. `caption` makes those that the file lacks."""
        settings, lock = f"{VERSION}:{digest(identity)}", Lock()
        with self._open() as file:
            contents = _Contents(file, settings, self._overwrite)
            planned = cache(lambda number: self._plan(clips[number], contents))

            def plans() -> Iterator[_Plan]:  # `caption` reads them ahead, on another thread.
                for number in range(len(clips)):
                    with lock:
                        plan = planned(number)
                    yield plan

            todo = (plan.video for plan in plans() if not (plan.finished or plan.unreadable))
            try:
                with closing(caption(todo)) as fresh:
                    for plan in plans():
                        yield from self._records(file, plan, settings, fresh, contents)
            finally:
                self.digests.save()
            seen = {plan.location: plan.digest for plan in plans()}
            self._tidy(file, _Contents(file, settings, self._overwrite), seen, has_gone)

    def _plan(self, clip: Clip, contents: _Contents) -> _Plan:
        path = Path(str(clip.video))
        # First, so that any change after the digest shows.
        plan = _Plan(Video(clip, beside=self._others), location(path))
        try:
            own, *others = map(self.digests.of, [path, *clip.arrays.values(), *self._others(path)])
        except OSError as error:
            plan.unreadable = unreadable(Path(error.filename or path), error)
            return plan
        plan.digest = digest([own, *others]) if others else own
        entry = contents.own(plan.location, plan.digest)
        if not (entry and entry.captions) and (twin := contents.furthest.get(plan.digest)):
            entry, plan.borrowed = twin, True
        if entry:
            plan.finished = entry.finished and not (plan.borrowed and entry.failed)
            plan.old, plan.video.done = entry.lines if plan.finished else entry.captions, entry.end
        return plan

    def _records(
        self, file: IO[bytes], plan: _Plan, settings: str, fresh: Iterator[Record], was: _Contents
    ) -> Iterator[Record]:
        def add(record: Record) -> Record:
            marks = Record(location=plan.location, digest=plan.digest, settings=settings)
            file.write(as_json(record | marks) + b"\n")
            file.flush()
            return record

        self.skipped += plan.finished
        for offset in plan.old:
            file.seek(offset)
            record = json.loads(file.readline()) | {"path": str(plan.video.clip.video)}
            for mark in ("location", "digest", "settings"):
                record.pop(mark, None)
            yield add(record) if plan.borrowed else record
        if plan.unreadable:
            record = failure(plan.video.clip.video, plan.unreadable)
            has_captions = any(entry.captions for entry in was.at.get(plan.location, ()))
            yield record if has_captions else add(record)
        elif not plan.finished:
            yield from map(add, one_video(fresh))

    def _tidy(
        self,
        file: IO[bytes],
        contents: _Contents,
        seen: dict[str, str | None],  # The digest of each of this run's videos, by location.
        has_gone: Callable[[str], bool],
    ) -> None:
        owns = {place: contents.own(place, content) for place, content in seen.items()}
        done = {place: own for place, own in owns.items() if own and not own.failed}
        captioned = {own.digest for own in owns.values() if own and own.finished}
        needless, replaced = set[int](), set(contents.foreign if done else ())
        for place, entries in contents.at.items():
            for entry in entries:
                needless.update(set(entry.errors).difference(entry.lines))
                if entry is owns.get(place):
                    continue
                # Its folder may have moved, with the working folder.
                here = place if os.path.lexists(place) else location(entry.path)
                if not entry.captions:
                    needless.update(entry.errors if here in seen or has_gone(place) else ())
                elif here in done and done[here].digest == entry.digest:
                    needless.update(entry.lines)
                elif entry.digest in captioned and has_gone(place):
                    needless.update(entry.lines)  # It was renamed.
                elif place in done and self._is_from_here(entry):
                    (needless if entry.digest in captioned else replaced).update(entry.lines)
        if needless or replaced:
            self._drop(file, needless, replaced)

    def _is_from_here(self, entry: _Entry) -> bool:
        was_here = self._were.get(os.path.abspath(entry.path)) == entry.digest
        return bool(entry.location) or was_here

    def _drop(self, file: IO[bytes], needless: set[int], replaced: set[int]) -> None:
        """Another card in the same slot looks like a changed video, so its captions are saved."""
        if replaced:
            with (saved := self._beside("replaced")).open("ab") as copy:
                shutil.copymode(self.path, saved)
                copy.writelines(line for offset, line in _lines(file) if offset in replaced)
            logger.warning("%d replaced lines of %s are in %s.", len(replaced), self.path, saved)
        dropped = needless | replaced
        with atomic_path(self.path) as scratch, scratch.open("wb") as kept:
            shutil.copymode(self.path, scratch)
            kept.writelines(line for offset, line in _lines(file) if offset not in dropped)

    def _beside(self, suffix: str) -> Path:
        return self.path.with_name(f".{short_name(self.path)}.{suffix}")

    def _open(self) -> IO[bytes]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file = self.path.open("a+b")
        with suppress(OSError):  # Some clusters' file systems have no locks.
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
                raise VidcapError(
                    f"Another run is writing {self.path}. Wait for it, or name another file."
                ) from None
        return file


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    offset = file.seek(0)
    for line in file:
        yield offset, line
        offset += len(line)


def _parsed(line: bytes) -> Record | None:
    with suppress(ValueError, AttributeError):
        record: Record = json.loads(line)
        if record.keys() >= {"path", "end", "caption", "last", "digest", "settings"}:
            return record
    return None


def _refusal(path: str, number: int, is_record: bool) -> VidcapError:
    if is_record:
        cause = " was made by another model, or with other settings. Use the command that began it"
    else:
        cause = f", line {number}: this is not a record of `vidcap caption`. Delete the line"
    return VidcapError(f"{path}{cause}, name another file, or add --overwrite.")


def _is_torn(line: bytes) -> bool:
    if line.endswith(b"\n") or not _OPENING.startswith(line.rstrip(b"\0")[: len(_OPENING)]):
        return False  # A power cut can leave zeros.
    with suppress(ValueError):
        json.loads(line)
        return False
    return True
