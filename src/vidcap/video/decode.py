"""A clip's frames at a fixed rate. Frame k is the one on screen k/fps seconds into the clip."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av

from vidcap.video.picture import Geometry, Painter, Size
from vidcap.video.reader import open_video
from vidcap.video.sampling import on_screen, ticks
from vidcap.video.source import BadVideoError


def sample_frames(
    path: Path, fps: float, start: float | None, end: float | None, size: Callable[[Geometry], Size]
) -> Iterator[tuple[Painter, av.VideoFrame]]:
    """At least one frame, each with the painter that draws it, so unused ones cost no scaling."""
    if (start or 0) < 0 or (end is not None and end <= (start or 0)):
        raise BadVideoError(path, f"there is no segment from {start or 0} s to {end} s")
    empty = True
    with open_video(path) as video:
        painter = Painter(video.geometry, size(video.geometry))
        for frame in on_screen(video.frames(start), ticks(fps, start, end)):
            empty = False
            yield painter, frame
    if empty:
        raise BadVideoError(path, f"it ends before the segment starts, at {start} s")
