"""Cutting a video into shots, in one pass and in flat memory."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from vidcap.config.features import SHORT_SIDE
from vidcap.errors import VidcapError
from vidcap.video.colour import YCGCO
from vidcap.video.picture import Image
from vidcap.video.reader import blaming, open_video, sample_frames
from vidcap.video.sampling import TOLERANCE
from vidcap.video.source import Frames

_WATCHED = 128, 72  # The size at which pictures are compared.
_HELD = 40.0  # Seconds of frames in memory. Enough for a shot of 20 s and the wait for its end.
_DELAY = 2  # Frames that the detector must see after a cut, to tell it from fast motion.
_SAME_SCENE = 15  # The mean difference of two pictures' pixels, of 255, below which they match.


@dataclass(frozen=True)
class Shot:
    path: Path
    start: float
    end: float
    frames: Frames | None = None  # None if it was too long to hold: read it from `path`.


def shots(
    path: Path,
    start: float | None = None,
    end: float | None = None,
    *,
    shortest: float = 1.0,
    longest: float = 20.0,
    fps: float | None = None,
    short_side: int = SHORT_SIDE,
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
    first, detector = start or 0.0, _Cuts(math.ceil(shortest * rate - 1e-6))
    most, begin, count, ticks = max(1, int(longest * rate)), 0, 0, 0  # All in frames.
    kept: deque[tuple[int, Image]] = deque()
    dropped = -1  # The latest frame that there was no room to keep.

    def until(stop: int) -> Iterator[Shot]:
        nonlocal begin
        bounds = np.linspace(begin, stop, math.ceil((stop - begin) / most) + 1).round().tolist()
        for a, b in pairwise(bounds):
            images = [kept.popleft()[1] for _ in range(sum(index < b for index, _ in kept))]
            span = round(first + a / rate, 6), round(min(first + b / rate, end or math.inf), 6)
            yield Shot(path, *span, Frames(images, fps) if images and dropped < a else None)
        begin = stop

    with blaming(path):
        frames = sample_frames(path, rate, start, end, lambda size: size.capped(short_side))
        for count, (painter, frame) in enumerate(frames, 1):
            while fps and ticks / fps < count / rate - TOLERANCE:
                kept.append((count - 1, painter.rgb(frame)))
                ticks += 1
                if len(kept) > _HELD * fps:
                    dropped = kept.popleft()[0]
            if cut := detector.see(frame):
                yield from until(cut)
            elif detector.settled - begin >= 1.5 * most:  # The rest is then no sliver.
                yield from until(begin + most)
        yield from until(count)


class _Cuts:
    """scenedetect's cuts, less those that would leave a shot of under `shortest` frames."""

    def __init__(self, shortest: int) -> None:
        from scenedetect import AdaptiveDetector, FrameTimecode

        self._detector = AdaptiveDetector(min_scene_len=0, window_width=_DELAY)
        self._clock = FrameTimecode(0, 1.0)
        self._shortest, self._scaler = shortest, VideoReformatter()
        self._recent: deque[Image] = deque(maxlen=_DELAY + 2)
        self._seen = 0
        self._pending: tuple[int, Image] | None = None  # A cut, and the picture before it.

    @property
    def settled(self) -> int:
        """No cut is still to come before this frame."""
        return self._pending[0] if self._pending else self._seen - _DELAY

    def see(self, frame: av.VideoFrame) -> int | None:
        """The number of a shot's first frame, once that shot has lasted long enough."""
        plain = Colorspace.ITU601 if frame.colorspace == YCGCO else None  # Any colours show a cut.
        small = self._scaler.reformat(frame, *_WATCHED, "bgr24", plain, plain, "AREA", threads=1)
        self._recent.append(picture := small.to_ndarray().astype(np.uint8))
        found = self._detector.process_frame(self._clock + self._seen, picture)
        judged, self._seen = self._seen - _DELAY, self._seen + 1
        cut = None
        if self._pending and judged - self._pending[0] >= self._shortest:
            cut, self._pending = self._pending[0], None
        if found and self._pending:
            if np.abs(self._recent[1].astype(int) - self._pending[1]).mean() < _SAME_SCENE:
                self._pending = None  # A flash: the scene before it has come back.
        elif found and judged >= self._shortest:
            self._pending = judged, self._recent[0]
        return cut
