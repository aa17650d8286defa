"""A video file's frames in order, on a clock that starts at 0 and never runs backwards."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from vidcap.video.picture import Geometry, Painter, Size
from vidcap.video.sampling import Shown, on_screen, ticks
from vidcap.video.source import BadVideoError

MAX_BYTES = 100 * 10**9
MAX_SIDE = 8192
MAX_HOURS = 12
MAX_BROKEN_SHARE = 0.1  # Of packets. Players skip the odd broken one, and so do we.
_MAX_GAP = 10.0  # Seconds. In MPEG-TS, a longer gap is a splice and not a still picture.
_INDEXED = {"mov", "matroska", "avi"}  # These state their length, and seek exactly.

logger = logging.getLogger(__name__)


class Reader:
    """An open video. `frames` can be gone through once."""

    def __init__(self, path: Path, container: InputContainer) -> None:
        self.path, self._container = path, container
        self._format = container.format.name.partition(",")[0]
        self._start = max(0, container.start_time or 0) / av.time_base
        streams = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not streams:
            raise BadVideoError(path, "it has no video track")
        self._stream = max(streams, key=lambda stream: Disposition.default in stream.disposition)
        codec = self._stream.codec_context
        if codec is None:
            raise BadVideoError(path, "FFmpeg has no decoder for its video track")
        if max(codec.width, codec.height) > MAX_SIDE:
            size = f"{codec.width}x{codec.height}"
            raise BadVideoError(path, f"its frames are {size}; the limit is {MAX_SIDE} a side")
        self._check_length(self.stated_length or 0)
        codec.thread_count = 1  # Jobs run side by side, and threads hide decoding errors.
        codec.options = {"max_pixels": str((MAX_SIDE + 128) * MAX_SIDE)}  # If they grow midway.

        self._decoded = self._decode()
        first = next(self._decoded, None)
        if first is None:
            raise BadVideoError(path, "it has no frames")
        self._first = first
        self._origin = self._stamp(first) or 0.0
        self.geometry = Geometry.of(first, float(self._stream.sample_aspect_ratio or 1))

    @property
    def stated_length(self) -> float | None:
        """In seconds, according to the header."""
        if self._format == "avi":  # FFmpeg shortens a truncated AVI's duration to fit.
            return float(self._stream.frames * (self._stream.time_base or 0))
        if self._format in _INDEXED and self._container.duration:
            # Some writers count from time 0 and some from the first frame: take the shorter.
            stated = self._container.duration / av.time_base
            return stated - self._start if stated > self._start else stated
        return None

    def frames(self, start: float | None = None) -> Iterator[Shown[av.VideoFrame]]:
        """Every frame from `start` on, and perhaps some before."""
        decoded: Iterator[av.VideoFrame] = chain([self._first], self._decoded)
        if start and self._format in _INDEXED:
            decoded = self._seek(start)
        shift = self._origin
        step = 1 / float(self._stream.guessed_rate or 25)
        previous = None
        for frame in decoded:
            stamp = self._stamp(frame)
            expected = 0.0 if previous is None else previous + step
            time = expected if stamp is None else stamp - shift
            if previous is not None and self._is_splice(time - previous):
                shift, time = shift + time - expected, expected
            time = max(time, previous or 0.0)
            if frame.duration and self._stream.time_base:
                step = float(frame.duration * self._stream.time_base)
            self._check_length(time)
            yield Shown(time, step, frame)
            previous = time

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        stamp = frame.dts if self._format == "avi" else frame.pts
        if stamp is None or self._stream.time_base is None:
            return None
        return float(stamp * self._stream.time_base)

    def _is_splice(self, gap: float) -> bool:
        return self._format.startswith("mpeg") and not 0 <= gap <= _MAX_GAP

    def _seek(self, start: float) -> Iterator[av.VideoFrame]:
        # A key frame may be shown later than its index says, so go back until it isn't.
        for target in (start, start - 1, start - 30):
            if target > 0:
                decoded = self._decode_from(self._origin + target)
                first = next(decoded, None)
                stamp = None if first is None else self._stamp(first)
                if first and stamp is not None and stamp <= self._origin + start:
                    return chain([first], decoded)
        return self._decode_from(self._origin)

    def _decode_from(self, seconds: float) -> Iterator[av.VideoFrame]:
        self._container.seek(round(seconds / (self._stream.time_base or 1)), stream=self._stream)
        return self._decode()

    def _decode(self) -> Iterator[av.VideoFrame]:
        packets = broken = 0
        reached, cut = 0.0, False
        for packet in self._packets():  # Sound too, since the stated length includes it.
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and packet.time_base:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
                cut = packet.is_corrupt
            if packet.stream.index == self._stream.index:
                packets += 1
                try:
                    yield from self._stream.decode(packet)
                except av.InvalidDataError:
                    broken += 1
        stated, reached = self.stated_length, max(0.0, reached - self._start)
        if stated and (cut or reached < stated - max(0.5, 0.02 * stated)):
            raise BadVideoError(self.path, f"it is truncated at {reached:.1f} s of {stated:.1f} s")
        if broken > MAX_BROKEN_SHARE * packets:
            raise BadVideoError(self.path, f"{broken} of its {packets} frames are broken")
        if broken:
            logger.warning("%s: skipped %d broken frames of %d.", self.path, broken, packets)

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        # At the file's end, PyAV can trip over a track that appeared midway, as MPEG-TS allows.
        with suppress(IndexError):
            yield from self._container.demux()

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise BadVideoError(self.path, f"it is longer than the limit of {MAX_HOURS} hours")


@contextmanager
def open_video(path: Path) -> Iterator[Reader]:
    """Open a video. FFmpeg's errors inside the block become that video's BadVideoError."""
    if not path.is_file():
        raise BadVideoError(path, "the file is missing")
    size = path.stat().st_size
    if size == 0:
        raise BadVideoError(path, "the file is empty")
    if size > MAX_BYTES:
        raise BadVideoError(path, f"it is larger than the limit of {MAX_BYTES // 10**9} GB")
    options = {"protocol_whitelist": "file"}  # A playlist with a video's name fetches nothing.
    try:
        with av.open(str(path.absolute()), options=options, metadata_errors="replace") as container:
            yield Reader(path, container)
    except av.FFmpegError as error:
        cause = f"it can't be read, and may be truncated or not a video ({error.strerror})"
        raise BadVideoError(path, cause) from error


def sample_frames(
    path: Path, fps: float, start: float | None, end: float | None, size: Callable[[Geometry], Size]
) -> Iterator[tuple[Painter, av.VideoFrame]]:
    """Frame k is the one on screen k/fps seconds into the clip, and there is at least one.

    Each comes with the painter that draws it, so that unused ones cost no scaling.
    """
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
