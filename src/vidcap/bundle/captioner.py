"""A bundle or a pretrained model in memory, which captions videos. `vidcap.load` makes one."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, overload

from vidcap.bundle.features import FeatureReader
from vidcap.bundle.folder import Bundle
from vidcap.bundle.pretrained import Pretrained
from vidcap.bundle.records import Job, Piece, Record, Request, records
from vidcap.errors import VidcapError
from vidcap.features.arrays import array_files
from vidcap.files.devices import choose_device
from vidcap.systems.system import ClipFeatures, Description
from vidcap.video.find import video_files
from vidcap.video.source import Frames

File = str | os.PathLike[str]
Arrays = Mapping[str, File] | None
Described = tuple[Piece, Description | None]


class VideoCaptioner:
    """A video is a file, a folder of frames, or frames in memory: arrays, tensors or PIL images.

    For a system on imported features it is a .npy file. If the system reads further imported sets,
    `features` gives their arrays by name.
    """

    def __init__(
        self, bundle: Path | Pretrained, device: str = "auto", trust_code: bool = False
    ) -> None:
        if isinstance(bundle, Pretrained):
            self.decoding = bundle.decoding
            self._reader = FeatureReader(bundle.feature_sets(), choose_device(device))
            self._system = bundle.load(device)
        else:
            opened = Bundle(bundle, trust_code)
            self.decoding = opened.manifest.decoding
            sets = {name: opened.feature_settings(name) for name in opened.manifest.features}
            self._reader = FeatureReader(sets, choose_device(device))
            self._system = opened.load(device)
        # On a CPU, 16 are no faster than 8, and keep the records waiting.
        self._batch_size = 8 if choose_device(device).type == "cpu" else 32

    @overload
    def caption(
        self,
        path: File,
        start: float | None = ...,
        end: float | None = ...,
        *,
        features: Arrays = ...,
    ) -> str: ...
    @overload
    def caption(
        self,
        path: Any,
        start: float | None = ...,
        end: float | None = ...,
        *,
        features: Arrays = ...,
    ) -> Any: ...
    def caption(
        self,
        path: Any,
        start: float | None = None,
        end: float | None = None,
        *,
        features: Arrays = None,
    ) -> str | list[str]:
        """Of a video, or of its part from `start` to `end` seconds. A list gives a list."""
        found = self.describe(path, start, end, features=features)
        return [each.caption for each in found] if isinstance(found, list) else str(found.caption)

    def describe(
        self,
        path: Any,
        start: float | None = None,
        end: float | None = None,
        *,
        beam: int | None = None,
        features: Arrays = None,
    ) -> Any:
        """A `Description`, or a list for a list: up to `beam` captions, entities and confidence."""
        path = list(path) if isinstance(path, Iterator) else path
        if (many := _is_many(path)) and features:
            raise VidcapError("`features` has one video's arrays. Give one video at a time.")
        jobs = (_job(video, features) for video in (path if many else [path]))
        found = list(_raising(self._describe(jobs, Request(start, end, beam=beam))))
        return found if many else found[0]

    def timeline(
        self,
        path: File,
        every: float,
        start: float | None = None,
        end: float | None = None,
        *,
        beam: int | None = None,
        features: Arrays = None,
    ) -> Iterator[Description]:
        """A description of each `every` seconds, as soon as it is ready."""
        request = Request(start, end, every, beam=beam)
        yield from _raising(self._describe([_job(path, features)], request, batch_size=1))

    def stream(
        self,
        videos: Any,
        *,
        shots: bool = False,
        every: float | None = None,
        min_confidence: float | None = None,
    ) -> Iterator[Record]:
        """The records of a folder, or of any iterable of videos and folders, in flat memory.

        A bad video gets a record with `error`. The iterable is read on another thread.
        """

        def jobs() -> Iterator[Job]:
            listed = video_files if self._reader.reads_videos else array_files
            for video in videos if isinstance(videos, Iterator) or _is_many(videos) else [videos]:
                job = _job(video)
                inside = isinstance(job.video, Path) and job.video.is_dir() and listed(job.video)
                yield from map(Job, inside) if inside else [job]

        return self.run(jobs(), Request(every=every, shots=shots, min_confidence=min_confidence))

    def run(self, jobs: Iterable[Job], request: Request) -> Generator[Record]:
        """What `stream`, the command and the workflow all come down to."""
        yield from records(self._describe(jobs, request, timed=True), request)

    def _describe(
        self, jobs: Iterable[Job], request: Request, timed: bool = False, batch_size: int = 0
    ) -> Iterator[Described]:
        pieces, failed = self._reader.read(jobs, request, timed), None
        while batch := list(islice(pieces, batch_size or self._batch_size)):
            for piece, found in self._describe_batch(batch, request):
                if piece.job is not failed:  # One error says it for the rest of a video.
                    failed = None if found else piece.job
                    yield (piece if found else replace(piece, last=True)), found

    def _describe_batch(
        self, batch: Sequence[tuple[Piece, ClipFeatures | None]], request: Request
    ) -> list[Described]:
        decoding = self.decoding.model_copy(update={"beam": request.beam or self.decoding.beam})
        clips = [clip for _, clip in batch if clip]
        try:
            found = iter(self._system.describe(clips, decoding) if clips else ())
        except VidcapError as error:  # Such as one array of the wrong width. Find which.
            if len(batch) == 1:
                return [(replace(batch[0][0], error=error), None)]
            return [each for one in batch for each in self._describe_batch([one], request)]
        return [(piece, next(found) if clip else None) for piece, clip in batch]


def _raising(described: Iterable[Described]) -> Iterator[Description]:
    for piece, found in described:
        if piece.error:
            raise piece.error
        assert found
        yield replace(found, start=piece.start, end=piece.end)


def _job(video: Any, features: Arrays = None) -> Job:
    if isinstance(video, str | os.PathLike):
        video = Path(video)
    elif not isinstance(video, Frames):
        if not (isinstance(video, Iterable) or hasattr(video, "convert")):
            raise VidcapError(f"A {type(video).__name__} is no video. Give a path, or frames.")
        video = Frames(video)
    return Job(video, {name: Path(file) for name, file in (features or {}).items()})


def _is_many(given: Any) -> bool:
    """Whether it holds videos, and not one video's frames."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return False
    first = next(iter(given), "")
    return (
        isinstance(first, str | os.PathLike | Frames | list | tuple)
        or getattr(first, "ndim", 0) == 4
    )
