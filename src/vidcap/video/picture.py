"""From a decoded frame to the picture that a player would show: upright, with square pixels."""

from dataclasses import dataclass
from typing import Self

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from vidcap.config.features import SHORT_SIDE
from vidcap.video.colour import EXACT, for_scaler

Image = NDArray[np.uint8]  # (height, width, 3), RGB
Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Geometry:
    """A video's size on screen, and what turns its frames upright, in this order."""

    width: float
    height: float
    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> Self:
        width, height = frame.width * max(pixel_aspect, 1), frame.height / min(pixel_aspect, 1)
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(width, height)
        # The pixel at (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(height, width, True, c < 0, b < 0)
        return cls(width, height, False, a < 0, d < 0)

    def scaled(self, factor: float) -> Size:
        """Both sides are even, as H.264 needs."""
        width, height = (max(2, 2 * round(side * factor / 2)) for side in (self.width, self.height))
        return width, height

    def capped(self, short_side: int = SHORT_SIDE) -> Size:
        """Scaled down, if need be, to this short side and a long one of 8/3 of it."""
        short, long = sorted((self.width, self.height))
        return self.scaled(min(1, short_side / short, short_side * 8 // 3 / long))


class Painter:
    """Draws one video's frames at one size, whatever their own size and pixel format."""

    def __init__(self, geometry: Geometry, size: Size) -> None:
        self._geometry = geometry
        self._size = size[::-1] if geometry.transpose else size
        self._scaler, self._converter = VideoReformatter(), VideoReformatter()

    def rgb(self, frame: av.VideoFrame) -> Image:
        frame = for_scaler(frame, *self._size, self._converter)
        scaled = self._scaler.reformat(frame, *self._size, "rgb24", interpolation=EXACT, threads=1)
        return self._upright(scaled.to_ndarray().astype(np.uint8, copy=False))

    def yuv(self, frame: av.VideoFrame) -> av.VideoFrame:
        """As BT.601 in limited range, which is how a stream without tags is read back."""
        frame = for_scaler(frame, *self._size, self._converter)
        scaled = self._scaler.reformat(
            frame,
            *self._size,
            "yuv420p",
            dst_colorspace=Colorspace.ITU601,
            dst_color_range=ColorRange.MPEG,
            interpolation=EXACT,
            threads=1,
        )
        # Always a new frame, so that the source's frame types and side data reach no encoder.
        planes = []
        for plane in scaled.planes:
            padded = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
            planes.append(self._upright(padded[:, : plane.width]))
        packed = np.concatenate(planes, axis=None).reshape(-1, planes[0].shape[1])
        return av.VideoFrame.from_ndarray(packed, "yuv420p")

    def _upright(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self._geometry.transpose:
            pixels = pixels.swapaxes(0, 1)
        down, across = (
            -1 if flip else 1 for flip in (self._geometry.flip_y, self._geometry.flip_x)
        )
        return np.ascontiguousarray(pixels[::down, ::across])
