"""Videos that are made of images: in memory, in a folder, or in an animated WebP."""

import math
from collections.abc import Callable, Iterator

import av
import numpy as np
from PIL import Image, ImageSequence

from vidcap.video.colour import over_white
from vidcap.video.picture import Geometry
from vidcap.video.sampling import Shown


class Stills:
    """Images as a video of `fps` frames a second. Each is loaded when it is shown."""

    def __init__(self, load: Callable[[int], av.VideoFrame], count: int, fps: float) -> None:
        self._load, self._count, self.rate = load, count, fps
        self.geometry = Geometry.of(load(0), 1)

    def frames(self, start: float | None = None) -> Iterator[Shown[av.VideoFrame]]:
        for index in range(min(int((start or 0) * self.rate), self._count - 1), self._count):
            yield Shown(index / self.rate, 1 / self.rate, self._load(index))

    def can_seek(self, start: float) -> bool:
        return True

    def key_frame_before(self, time: float) -> float:
        return time

    def length(self, limit: float = math.inf) -> float:
        return min(self._count / self.rate, limit)


class Animation:
    """An animated WebP, played once. FFmpeg has no decoder for these."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self.geometry = Geometry(*image.size)
        self.rate = 1 / next(self.frames()).duration

    def frames(self, start: float | None = None) -> Iterator[Shown[av.VideoFrame]]:
        time = 0
        for image in ImageSequence.Iterator(self._image):
            frame = av.VideoFrame.from_ndarray(np.asarray(image.convert("RGBA")), "rgba")
            # In milliseconds. Browsers take the shortest to mean that none was given.
            duration = image.info["duration"] if image.info["duration"] > 10 else 100
            yield Shown(time / 1000, duration / 1000, over_white(frame))
            time += duration

    def can_seek(self, start: float) -> bool:
        return False

    def key_frame_before(self, time: float) -> float:
        return 0

    def length(self, limit: float = math.inf) -> float:
        return min(round(sum(shown.duration for shown in self.frames()), 3), limit)
