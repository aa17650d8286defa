"""A few frames of a video, without decoding what lies between them."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av

from vidcap.video.picture import Geometry, Image, Painter, Size
from vidcap.video.reader import Video, duration, open_video, sample_frames
from vidcap.video.sampling import TOLERANCE, Shown
from vidcap.video.source import Frames

_JUMP = 10.0  # Seconds between wanted frames from which seeking pays, with no index to ask.


class SoughtFrames:
    """The frames that `sample_frames` would give, by their numbers."""

    def __init__(
        self,
        video: Path | Frames,
        fps: float,
        start: float | None,
        end: float | None,
        size: Callable[[Geometry], Size],
    ) -> None:
        self._video, self.fps, self._start, self._size = video, fps, start or 0.0, size
        length = duration(video, end, fps)
        if 0 <= self._start < length - TOLERANCE:
            self.count = math.ceil((length - TOLERANCE - self._start) * fps)
        else:  # At the very end, or a segment that this refuses.
            self.count = sum(1 for _ in sample_frames(video, fps, start, end, size))

    def images(self, indices: Iterable[int]) -> Iterator[Image]:
        with open_video(self._video, self.fps) as video:
            painter = Painter(video.geometry, self._size(video.geometry))
            for frame in frames_at(video, (self._start + index / self.fps for index in indices)):
                yield painter.rgb(frame)


def frames_at(video: Video, times: Iterable[float]) -> Iterator[av.VideoFrame]:
    """The frame on screen at each of the rising `times`, or the last. It seeks where that pays."""
    upcoming: Iterator[Shown[av.VideoFrame]] = iter(())
    current = following = None
    jump = _JUMP
    for time in times:
        far = max(time - jump, video.key_frame_before(time))  # From before this, seeking pays.
        if current is None or (following and following.time < far and video.can_seek(time)):
            upcoming = video.frames(time)
            current, following = next(upcoming, None) or current, next(upcoming, None)
            if current is None:
                raise ValueError(f"it has no frame at {time:.1f} s")
            jump = max(jump, time - current.time)  # Key frames are at least this far apart.
        while following is not None and following.time <= time + TOLERANCE:
            current, following = following, next(upcoming, None)
        yield current.frame
