"""A file of JSON lines that gets each record as it is made, so that a killed run can go on."""

import fcntl
import json
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from vidcap.bundle.records import Job, Record, one_video
from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.digests import ContentDigests, digest

VERSION = 1
_OPENING = b'{"path": '


@dataclass(slots=True)
class _Written:
    """What the file has of one video."""

    digest: str | None
    offsets: list[int] = field(default_factory=list)
    end: float = 0
    whole: bool = False


class Journal:
    """Each line also says what made it: the video's `digest`, and that of the `settings`."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise VidcapError(f"{path} is not a plain file. Give --jsonl a file's name.")
        self.path = path.resolve()  # Rewriting must not replace a link.
        self.digests = ContentDigests(self.path.with_name(f".{self.path.name}.digests"))
        self.skipped = 0

    def resume(
        self,
        jobs: Sequence[Job],
        settings: object,
        caption: Callable[[Iterable[Job]], Generator[Record]],
    ) -> Generator[Record]:
        """All the jobs' records, in order. `caption` makes those that the file lacks."""
        made_by = f"{VERSION}:{digest(settings)}"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file, contents = self._open(), dict[str, str | None]()
        try:
            written = self._scan(file, made_by)
            known = (job for job in jobs if _key(job.video) in written)
            if stale := [j for j in known if self._content(j) != written[_key(j.video)].digest]:
                self._drop(file, {at for j in stale for at in written[_key(j.video)].offsets})
                file.close()
                written = self._scan(file := self._open(), made_by)

            def unfinished() -> Iterator[Job]:
                for job in jobs:
                    if not (old := written.get(_key(job.video), _Written(None))).whole:
                        contents[_key(job.video)] = self._content(job)  # Before it is decoded.
                        yield replace(job, done=old.end)

            with closing(caption(unfinished())) as fresh:
                for job in jobs:
                    old = written.get(key := _key(job.video), _Written(None))
                    self.skipped += old.whole
                    for offset in old.offsets:
                        file.seek(offset)
                        record = json.loads(file.readline()) | {"path": str(job.video)}
                        del record["digest"], record["settings"]
                        yield record
                    for record in () if old.whole else one_video(fresh):
                        self._append(file, record | {"digest": contents[key], "settings": made_by})
                        yield record
        finally:
            file.close()
            self.digests.save()

    def _open(self) -> IO[bytes]:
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

    def _scan(self, file: IO[bytes], made_by: str) -> dict[str, _Written]:
        """A torn last line is cut off, but only once the rest has proved to be ours."""
        written: dict[str, _Written] = {}
        offset = file.seek(0)
        for number, line in enumerate(file, 1):
            if _is_torn(line):
                file.truncate(offset)
                break
            if line.strip():
                record = self._parse(line, number, made_by)
                video = written.setdefault(_key(record["path"]), _Written(record["digest"]))
                video.offsets.append(offset)
                video.end, video.whole = record["end"] or 0, record["last"]
            offset += len(line)
            if not line.endswith(b"\n"):
                file.write(b"\n")
                break
        return written

    def _parse(self, line: bytes, number: int, made_by: str) -> Record:
        try:
            record: Record = json.loads(line)
            is_ours = record.keys() >= {"path", "end", "caption", "last", "digest", "settings"}
        except (ValueError, AttributeError):
            is_ours = False
        if not is_ours:
            raise VidcapError(
                f"{self.path}, line {number}: this is not a record of `vidcap caption`. "
                "Delete the line, or name another file."
            )
        if record["settings"] != made_by:
            raise VidcapError(
                f"{self.path} was made by another model, or with other settings. Go on with the "
                "command that began it, or name another file."
            )
        return record

    def _drop(self, file: IO[bytes], offsets: set[int]) -> None:
        with atomic_path(self.path) as scratch, scratch.open("wb") as kept:
            offset = file.seek(0)
            for line in file:
                kept.write(b"" if offset in offsets else line)
                offset += len(line)

    def _append(self, file: IO[bytes], record: Record) -> None:
        # The bytes of a name that isn't UTF-8 become \udcXX, which is JSON's own escape too.
        file.write(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")
        file.flush()

    def _content(self, job: Job) -> str | None:
        """None if it can't be read, so that it is tried again once it can."""
        try:
            own, *others = map(self.digests.of, [Path(str(job.video)), *job.arrays.values()])
        except OSError:
            return None
        return digest([own, *others]) if others else own


def _key(path: object) -> str:
    return os.path.abspath(str(path))


def _is_torn(line: bytes) -> bool:
    if line.endswith(b"\n") or not _OPENING.startswith(line.rstrip(b"\0")[: len(_OPENING)]):
        return False  # A power cut can leave zeros.
    with suppress(ValueError):
        json.loads(line)
        return False
    return True
