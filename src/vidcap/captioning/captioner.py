"""A describer in memory, as Python's users call it. `vidcap.load` makes one."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from vidcap.captioning.cut import Piece, Video
from vidcap.captioning.describer import Clip, Describer
from vidcap.captioning.find import find
from vidcap.captioning.pipeline import caption, described
from vidcap.captioning.records import Record, Request
from vidcap.errors import VidcapError
from vidcap.systems.system import Description
from vidcap.video.source import Frames

File = str | os.PathLike[str]
Arrays = Mapping[str, File] | None


class VideoCaptioner:
    """A video is a file, a folder of frames, or frames in memory: arrays, tensors or PIL images.

    For a system on imported features it is a .npy file. If the system reads further imported sets,
    `features` gives their arrays by name.
    """

    def __init__(
        self, describer: Describer, request: Request | None = None, device: str = "auto"
    ) -> None:
        """`request` has what holds for every call."""
        self.describer, self._request, self._device = describer, request or Request(), device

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
        videos = (_video(each, start, end, features) for each in (path if many else [path]))
        request = replace(self._request, start=start, end=end, beam=beam)
        pieces = described(videos, self.describer, request, self._device)
        found = [replace(_found(piece, request), start=start, end=end) for piece in pieces]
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
        request = replace(self._request, start=start, end=end, every=every, beam=beam)
        videos = [_video(path, start, end, features)]
        for piece in described(videos, self.describer, request, self._device, 1):
            yield replace(_found(piece, request), start=piece.start, end=piece.end)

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

        def listed() -> Iterator[Video]:
            for given in videos if isinstance(videos, Iterator) or _is_many(videos) else [videos]:
                if isinstance(given, str | os.PathLike):
                    found = find([Path(given)], self.describer.reads_videos)
                    yield from map(_video, [*found.problems, *found.names])
                else:
                    yield _video(given)

        request = replace(self._request, every=every, shots=shots, min_confidence=min_confidence)
        return caption(listed(), self.describer, request, self._device)


def _found(piece: Piece, request: Request) -> Description:
    if isinstance(piece.found, VidcapError):
        raise piece.found
    assert piece.found
    camera = piece.clip.text.get("camera")
    best = [(request.worded(caption, camera), score) for caption, score in piece.found.best]
    return replace(piece.found, best=best, camera=camera)


def _video(
    video: Any, start: float | None = None, end: float | None = None, features: Arrays = None
) -> Video:
    if isinstance(video, str | os.PathLike):
        video = Path(video)
    elif not isinstance(video, Frames):
        if not (isinstance(video, Iterable) or hasattr(video, "convert")):
            raise VidcapError(f"A {type(video).__name__} is no video. Give a path, or frames.")
        video = Frames(video)
    arrays = {name: Path(file) for name, file in (features or {}).items()}
    return Video(Clip(video, start, end, arrays=arrays))


def _is_many(given: Any) -> bool:
    """Whether it holds videos, and not one video's frames."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return False
    first = next(iter(given), "")
    return (
        isinstance(first, str | os.PathLike | Frames | list | tuple)
        or getattr(first, "ndim", 0) == 4
    )
