"""A clip's sampled frames, kept as nearly lossless H.264 so that they can serve any backbone.

The bytes are the frame rate, then each frame's packet after its length.
"""

import struct
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import IO

import av

from vidcap.video.picture import Geometry, Image, Painter
from vidcap.video.reader import blaming, sample_frames
from vidcap.video.sampling import pick

# No B-frames or lookahead, so that each frame gives one packet at once.
_X264 = {"preset": "ultrafast", "tune": "zerolatency", "qp": "4", "g": "250"}
_RATE, _LENGTH = struct.Struct("<d"), struct.Struct("<I")


def compress(
    path: Path, fps: float, start: float | None, end: float | None, output: IO[bytes]
) -> None:
    output.write(_RATE.pack(fps))
    for packet in _encoded(path, fps, start, end):  # A full disk is not the video's fault.
        output.write(_LENGTH.pack(len(packet)) + packet)


def _encoded(path: Path, fps: float, start: float | None, end: float | None) -> Iterator[bytes]:
    encoder = av.CodecContext.create("libx264", "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.options, encoder.pix_fmt, encoder.time_base = _X264, "yuv420p", Fraction(1, 25)
    encoder.thread_count = 1  # The bytes would depend on the number of threads.
    frames = sample_frames(path, fps, start, end, Geometry.capped)
    with blaming(path):
        for index, (painter, frame) in enumerate(frames):
            picture = painter.yuv(frame)
            picture.pts = index
            if index == 0:
                encoder.width, encoder.height = picture.width, picture.height
            (packet,) = encoder.encode(picture)
            yield bytes(packet)


class CompressedFrames:
    """Reads what `compress` wrote, a frame at a time."""

    def __init__(self, data: IO[bytes]) -> None:
        self._data = data
        data.seek(0)
        self.fps: float = _RATE.unpack(data.read(_RATE.size))[0]
        self.count = sum(1 for _ in self._packets())

    def images(self, indices: list[int]) -> Iterator[Image]:
        decoder = av.CodecContext.create("h264", "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.thread_count = 1
        frames = (frame for data in self._packets() for frame in decoder.decode(av.Packet(data)))
        painter = None
        for frame in pick(frames, indices):
            size = frame.width, frame.height
            painter = painter or Painter(Geometry(*size), size)
            yield painter.rgb(frame)

    def _packets(self) -> Iterator[bytes]:
        self._data.seek(_RATE.size)
        while length := self._data.read(_LENGTH.size):
            yield self._data.read(_LENGTH.unpack(length)[0])
