"""Cutting a video into shots, in one pass and in flat memory."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from vidcap.config.features import SHORT_SIDE
from vidcap.errors import VidcapError
from vidcap.files.threads import ahead
from vidcap.video.camera import RATE, SIDE, Movement, movement
from vidcap.video.colour import YCGCO
from vidcap.video.cuts import WATCHED, Cuts
from vidcap.video.picture import Geometry, Image, Painter
from vidcap.video.reader import blaming, open_video, sample_frames
from vidcap.video.sampling import TOLERANCE
from vidcap.video.source import Frames

_HELD = 40.0  # Seconds of frames in memory. Enough for a shot of 20 s and the wait for its end.
_AT_ONCE = 8  # Frames that another thread decodes while these are compared.


@dataclass(frozen=True)
class Shot:
    path: Path
    start: float
    end: float
    frames: Frames | None = None  # None if it was too long to hold: read it from `path`.
    camera: Movement | None = None  # The same, or if it was not asked for.


class _Reel:
    """The latest frames, at a rate and size of their own. Places are numbers of the video's."""

    def __init__(self, fps: float | None, short_side: int, geometry: Geometry) -> None:
        self._fps, self._painter = fps or 0, Painter(geometry, geometry.capped(short_side))
        self._kept = deque[tuple[int, Image]]()
        self._ticks, self._dropped = 0, -1  # The latest that there was no room to keep.

    def see(self, place: int, frame: av.VideoFrame, until: float) -> None:
        while self._ticks < (until - TOLERANCE) * self._fps:
            self._kept.append((place, self._painter.rgb(frame)))
            self._ticks += 1
            if len(self._kept) > _HELD * self._fps:
                self._dropped = self._kept.popleft()[0]

    def take(self, first: int, stop: int) -> Frames | None:
        count = sum(place < stop for place, _ in self._kept)
        images = [self._kept.popleft()[1] for _ in range(count)]
        return Frames(images, self._fps) if images and self._dropped < first else None


def shots(
    path: Path,
    start: float | None = None,
    end: float | None = None,
    *,
    shortest: float = 1.0,
    longest: float = 20.0,
    fps: float | None = None,
    short_side: int = SHORT_SIDE,
    camera: bool = False,
) -> Iterator[Shot]:
    """Shots that cover the clip, each as soon as it is known. With `fps`, with their frames.

    A shot of under `shortest` seconds joins a neighbour, and one of over `longest` is split.
    """
    if not 0 < 2 * shortest <= longest < math.inf:
        raise VidcapError(
            f"Shots can't be from {shortest} to {longest} s long. Give a shortest length above 0, "
            "and a longest of at least twice that."
        )
    with open_video(path) as video:
        rate = max(1.0, video.rate) if video.rate <= 61 else 30.0  # More is a screen recorder's.
        stills = _Reel(fps, short_side, video.geometry)
        glimpses = _Reel(RATE * camera, SIDE, video.geometry)
    first, scaler = start or 0.0, VideoReformatter()
    detector = Cuts(rate, math.ceil(shortest * rate - 1e-6))
    most, begin, count = max(1, int(longest * rate)), 0, 0  # All in frames.

    def until(stop: int) -> Iterator[Shot]:
        nonlocal begin
        bounds = np.linspace(begin, stop, math.ceil((stop - begin) / most) + 1).round().tolist()
        for a, b in pairwise(bounds):
            span = round(first + a / rate, 6), round(min(first + b / rate, end or math.inf), 6)
            watched = glimpses.take(a, b)
            yield Shot(path, *span, stills.take(a, b), movement(watched) if watched else None)
        begin = stop

    with blaming(path):
        frames = sample_frames(path, rate, start, end, Geometry.capped)
        decoded = ahead(iter(lambda: [*islice(frames, _AT_ONCE)], []))
        for count, (_, frame) in enumerate(chain.from_iterable(decoded), 1):
            for reel in (stills, glimpses):
                reel.see(count - 1, frame, count / rate)
            for cut in detector.see(_watched(frame, scaler)):
                yield from until(cut)
            if detector.settled - begin >= 1.5 * most:  # The rest is then no sliver.
                yield from until(begin + most)
        for cut in (*detector.finish(), count):
            yield from until(cut)


def _watched(frame: av.VideoFrame, scaler: VideoReformatter) -> Image:
    plain = Colorspace.ITU601 if frame.colorspace == YCGCO else None  # Any colours show a cut.
    small = scaler.reformat(frame, *WATCHED, "bgr24", plain, plain, "AREA", threads=1)
    return small.to_ndarray().astype(np.uint8)
