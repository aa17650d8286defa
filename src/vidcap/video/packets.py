"""A video file before decoding: its picture's packets, its length, and whether it is whole."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import IO, Any

import av
from av.container import InputContainer
from av.stream import Disposition

from vidcap.video.disk import WatchedFile, open_file, version
from vidcap.video.source import BadVideoError

MAX_SIDE = 8192
MAX_HOURS = 12
_MAX_GAP = 10.0  # Seconds. In MPEG-TS, a longer gap is a splice and not a still picture.
_INDEXED = {"mov", "matroska", "avi"}  # These state their length, and seek exactly.
_TIMED = {"mpegts", "mpeg", "flv", "asf"}  # These can be searched, if their clock never jumps.
# These pass over damage in silence. Each has the most bytes that it spends around a packet.
_OVERHEAD = {"matroska": 64, "flv": 64, "mpegts": 1024, "mpeg": 4096}
_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders drop it.


class Track:
    """The picture's track. Times are the file's own, which need not start at 0."""

    def __init__(self, path: Path, container: InputContainer, file: WatchedFile) -> None:
        file.check()
        self.path, self._container, self._file = path, container, file
        self.streams = container.streams
        self.format = container.format.name.partition(",")[0]
        self.indexed = self.format in _INDEXED
        self.start = max(0, container.start_time or 0) / av.time_base
        self._sound_end = 0.0
        streams = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not streams:
            raise BadVideoError(path, "it has no video track")
        self.stream = max(streams, key=lambda stream: Disposition.default in stream.disposition)
        codec = self.stream.codec_context
        if codec is None:
            raise BadVideoError(path, "FFmpeg has no decoder for its video track")
        if max(codec.width, codec.height) > MAX_SIDE:
            size = f"{codec.width}x{codec.height}"
            raise BadVideoError(path, f"its frames are {size}; the limit is {MAX_SIDE} a side")
        self.check_length(self.stated_length or 0)
        self._decoder, self._overhead = codec, _OVERHEAD.get(self.format)
        self.skipped_share = 0.0  # Of the bytes that the latest pass went over.
        tags = {key.lower(): value for key, value in self.stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and codec.name in _WITH_ALPHA:
            codec = self._decoder = _like(codec, _WITH_ALPHA[codec.name])
            self._overhead = None  # Its alpha lies outside the packets.
        codec.thread_count = 1  # Jobs run side by side, and threads hide decoding errors.
        codec.options = {"max_pixels": str((MAX_SIDE + 128) * MAX_SIDE)}  # If they grow midway.

    @property
    def stated_length(self) -> float | None:
        """In seconds, according to the header."""
        if self.format == "avi":  # FFmpeg shortens a truncated AVI's duration to fit.
            return self.seconds(self.stream.frames)
        if self.indexed and self._container.duration:
            # Some writers count from time 0 and some from the first frame: take the shorter.
            stated = self._container.duration / av.time_base
            return stated - self.start if stated > self.start else stated
        return None

    @property
    def sound_start(self) -> float | None:
        sounds = [s for s in self._container.streams.audio if s.start_time is not None]
        starts = [float((s.start_time or 0) * (s.time_base or 0)) for s in sounds]
        return max(0.0, min(starts)) if starts else None

    @property
    def file_end(self) -> float:
        """Where a player stops. Known once the packets have been read to their end."""
        return max(self.start + (self.stated_length or 0), self._sound_end)

    @property
    def timed(self) -> bool:
        return self.indexed or self.format in _TIMED

    @property
    def seekable(self) -> bool:
        if self.format.startswith("mpeg"):
            return self.timed and _is_steady(self.path, version(self.path))
        return self.timed

    def seconds(self, stamp: int) -> float:
        return float(stamp * (self.stream.time_base or 0))

    def stamp(self, item: "av.VideoFrame | av.Packet[Any]") -> float | None:
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        stamp = item.dts if self.format == "avi" else item.pts
        return None if stamp is None or self.stream.time_base is None else self.seconds(stamp)

    def is_splice(self, gap: float) -> bool:
        return self.format.startswith("mpeg") and not 0 <= gap <= _MAX_GAP

    def seek(self, seconds: float) -> None:
        self._container.seek(round(seconds / (self.stream.time_base or 1)), stream=self.stream)
        self._decoder.flush_buffers()

    def key_frame_before(self, seconds: float) -> float:
        """As far as the file's index says."""
        entries = self.stream.index_entries
        place = entries.search_timestamp(round(seconds / (self.stream.time_base or 1)))
        return -math.inf if place < 0 else self.seconds(entries[place].timestamp)

    def decode(self, packet: "av.Packet[Any]") -> list[av.VideoFrame]:
        return self._decoder.decode(packet)

    def picture_end(self) -> float | None:
        """When the last frame's own duration ends, from the packets after the last key frame."""
        header = self._container.duration
        length = header / av.time_base if header else MAX_HOURS * 3600
        for back in (1, 30, length + 1):
            with suppress(av.error.PermissionError):  # How some formats refuse a place.
                self.seek(max(self.start + length - back, self.start))
                packets = self.packets()
                if back <= length:  # Past a key frame, the last one shown may have gone by.
                    packets = dropwhile(lambda p: not (self.indexed or p.is_keyframe), packets)
                shown = (packet for packet in packets if not packet.is_discard)
                spans = ((self.stamp(packet), packet.duration or 0) for packet in shown)
                if last := max(((s, d) for s, d in spans if s is not None), default=None):
                    return last[0] + (self.seconds(last[1]) or self.step)
        self._file.check()
        return None

    @property
    def step(self) -> float:
        return 1 / float(self.stream.guessed_rate or 25)

    def packets(self) -> Iterator["av.Packet[Any]"]:
        """From the present place to the end, where a truncated file is refused."""
        reached, cut = 0.0, False
        skips, self.skipped_share = _Skips(self._overhead, max(0.5, 2 * self.step)), 0.0
        # At the file's end, PyAV can trip over a track that appeared midway, as MPEG-TS allows.
        with suppress(IndexError):
            for packet in self._container.demux():  # Sound too: the stated length includes it.
                self._file.check()
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    reached, cut = max(reached, end), packet.is_corrupt
                    if packet.stream.type == "audio":
                        self._sound_end = end
                is_picture = packet.stream.index == self.stream.index
                self.skipped_share = skips.see(packet, self.stamp(packet) if is_picture else None)
                if is_picture:
                    yield packet
        self._file.check()
        stated, reached = self.stated_length, max(0.0, reached - self.start)
        short = stated and reached < stated - max(0.5, 0.02 * stated)
        if stated and (cut or (short and not self._is_whole())):
            raise BadVideoError(self.path, f"it is truncated at {reached:.1f} s of {stated:.1f} s")

    def packets_of(self, other: av.stream.Stream) -> Iterator[Any]:
        """Those of the file's sound or subtitles."""
        with suppress(IndexError):  # As in `packets`.
            yield from self._container.demux(other)
        self._file.check()

    def check_length(self, seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise BadVideoError(self.path, f"it is longer than the limit of {MAX_HOURS} hours")

    def _is_whole(self) -> bool:
        """Whether packets that end early are all that was written, as a screen recorder's are."""
        size = self.path.stat().st_size
        if self.format != "matroska":
            return False  # The others give their last frame the rest of the time.
        with self.path.open("rb") as file:
            file.seek(_element_size(file) or 0, 1)  # The header. The segment holds all the rest.
            if (length := _element_size(file)) is None or (end := file.tell() + length) > size:
                return False
            while file.tell() < end and (length := _element_size(file)) is not None:
                file.seek(length, 1)
            return file.tell() == end and length is not None


class _Skips:
    """Bytes that belong to no packet, where the picture's clock also jumps."""

    def __init__(self, overhead: int | None, jump: float) -> None:
        self._overhead, self._jump = overhead, jump
        self._last: tuple[float, int] | None = None  # The time and place of the latest picture.
        self._explained = self._skipped = self._passed = 0

    def see(self, packet: "av.Packet[Any]", time: float | None) -> float:
        """Their share so far. Only the picture's packets come with a time."""
        if self._overhead is None:
            return 0.0
        if time is not None and packet.pos is not None:
            if self._last:
                passed = packet.pos - self._last[1]
                self._passed += passed
                if time - self._last[0] > self._jump:
                    self._skipped += max(0, passed - self._explained)
            self._last, self._explained = (time, packet.pos), 0
        self._explained += packet.size * 9 // 8 + self._overhead
        return self._skipped / max(self._passed, 1)


def _like(codec: av.VideoCodecContext, name: str) -> av.VideoCodecContext:
    """Another decoder, with the colour tags that the container gave the first."""
    other = av.CodecContext.create(name, "r")
    assert isinstance(other, av.VideoCodecContext)
    for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(other, tag, getattr(codec, tag))
    return other


def _element_size(file: IO[bytes]) -> int | None:
    """Read a Matroska element's id and size. A download's unfilled zeros have neither."""
    for _ in ("id", "size"):
        first = file.read(1)
        if first in (b"", b"\0"):
            return None
        width = 9 - first[0].bit_length()
        value = int.from_bytes(first + file.read(width - 1)) - (1 << 7 * width)
    return value


@lru_cache(16)
def _is_steady(path: Path, version: object) -> bool:
    """Whether the clock runs on without a splice. This reads the packets and decodes none."""
    with open_track(path) as track:
        stamps = (track.seconds(p.dts) for p in track.packets() if p.dts is not None)
        return not any(track.is_splice(b - a) for a, b in pairwise(stamps))


@contextmanager
def open_track(path: Path) -> Iterator[Track]:
    options = {"protocol_whitelist": "file"}  # A playlist with a video's name fetches nothing.
    with open_file(path) as opened:
        file = WatchedFile(opened)
        try:
            with av.open(file, "r", options=options, metadata_errors="replace") as container:
                yield Track(path, container, file)
        except Exception:
            file.check()  # If the disk failed, that is the cause.
            raise
