"""A video's frames in order, on a player's clock: it starts at 0 and never runs backwards."""

import errno
import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
from PIL import Image

from vidcap.video import colour
from vidcap.video.damage import Damage
from vidcap.video.disk import open_file, version
from vidcap.video.find import is_animated_webp, numbered_images
from vidcap.video.packets import Track, open_track
from vidcap.video.picture import Geometry, Painter, Size
from vidcap.video.resume import Decoded, resumed
from vidcap.video.sampling import TOLERANCE, Shown, on_screen, ticks
from vidcap.video.source import BadVideoError, Frames
from vidcap.video.stills import Animation, Stills

# Seconds by which an ordinary file's sound may start before its picture, and end after it.
_LEAD, _TAIL = 0.25, 3.0
_FAR = 60.0  # Seconds. Without an index, nearer places are reached by decoding.

logger = logging.getLogger(__name__)


class Reader:
    """An open video file."""

    def __init__(self, track: Track) -> None:
        self._track = track
        decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise BadVideoError(track.path, "it has no frames")
        self.colour_correction = colour.correction(first)
        self.first = colour.retag(first)
        self._may_hide = colour.has_alpha(first) and track.format != "gif"  # Decoded as white.
        self._unread: Iterator[av.VideoFrame] | None = chain([first], decoded)
        self.geometry = Geometry.of(first, float(track.stream.sample_aspect_ratio or 1))
        self.rate = 1 / track.step
        self._first_stamp = self._origin = track.stamp(first) or 0.0
        # AVI's stamps lag by the decoder's delay, so its header says when the picture starts.
        self._lag = 0.0
        if track.format == "avi":
            self._lag = self._first_stamp - track.seconds(track.stream.start_time or 0)
        sound = track.sound_start
        lead = 0.0 if sound is None else self._first_stamp - self._lag - sound
        self.starts_late = lead > _LEAD and not track.is_splice(lead)
        if self.starts_late:
            self._origin -= lead
        self.zero = self._origin - self._lag  # The other tracks' stamp at time 0.

    def frames(self, start: float | None = None) -> Decoded:
        """Every frame from `start` on, and perhaps some before. A new call ends the last one's."""
        for shown in _with_tail(self._reaching(start or 0), start or 0):
            yield shown._replace(frame=self.shown(shown.frame))

    def shown(self, frame: av.VideoFrame) -> av.VideoFrame:
        """In a player's colours."""
        frame = colour.retag(frame)
        unused = self._track.format == "avi"  # Most 32-bit AVIs leave their fourth byte at 0.
        return colour.over_white(frame, spare_empty=unused) if self._may_hide else frame

    def hides_colours(self) -> bool:
        """Whether any frame has transparent parts that aren't white."""
        frames = (shown.frame for shown in self._timed(0))
        return self._may_hide and any(self.shown(frame) is not frame for frame in frames)

    def _reaching(self, start: float) -> Decoded:
        """If it is a long way from the last key frame, an earlier call's decoder may be nearer."""
        frames = self._timed(start)
        first, path = next(frames, None), self._track.path
        if first is None or start - first.time <= _FAR:
            return chain([first] if first else [], frames)
        video = os.getpid(), version(path)  # A forked process would share the file's position.
        return resumed(video, first.time, start, lambda: _reopened(path, start))

    def _timed(self, start: float) -> Decoded:
        """From a key frame before `start`. If the file outlasts it, the last frame comes twice."""
        track, decoded, self._unread = self._track, self._unread, None
        if decoded is None or self.can_seek(start):
            decoded = self._seek(start)
        shift, step, previous = self._origin, track.step, None
        for frame in decoded:
            stamp = track.stamp(frame)
            expected = 0.0 if previous is None else previous + step
            time = expected if stamp is None else stamp - shift
            if previous is not None and track.is_splice(time - previous):
                shift, time = shift + time - expected, expected
            time = max(time, previous or 0.0)
            step = track.seconds(frame.duration or 0) or step
            track.check_length(time)
            yield Shown(time, step, frame)
            previous = time
        if previous is not None and shift == self._origin:  # The last picture stays on screen.
            last, end = previous + step, self._file_end
            if end > last - TOLERANCE:
                track.check_length(end)
                yield Shown(last, end - last, frame)

    def can_seek(self, start: float) -> bool:
        return start > (0 if self._track.indexed else _FAR) and self._track.seekable

    def key_frame_before(self, time: float) -> float:
        return self._track.key_frame_before(self._origin + time) - self._origin

    def length(self, limit: float = math.inf) -> float:
        """In seconds, up to `limit`. A header's length may be absent, or that of a longer file."""
        if limit <= (self._track.stated_length or 0) - _TAIL:
            return limit
        if self._track.seekable and (last := self._picture_end()) is not None:
            length = self._file_end if self._file_end - last > _TAIL else last
            self._track.check_length(length)
        else:
            for shown in _with_tail(self._reaching(0 if self._track.seekable else limit), 0):
                if (length := shown.time + shown.duration) >= limit:
                    break
        return min(length, limit)

    def holds_last_picture(self) -> bool:
        last = self._picture_end() if self._track.timed else None
        return last is not None and self._file_end - last > _TAIL and self._track.seekable

    @property
    def _file_end(self) -> float:
        return self._track.file_end + self._lag - self._origin

    def _picture_end(self) -> float | None:
        self._unread, end = None, self._track.picture_end()
        return None if end is None else end + self._lag - self._origin

    def _seek(self, start: float) -> Iterator[av.VideoFrame]:
        # A key frame may be shown later than its index says, so go back until it isn't.
        for target in (start, start - 1, start - 30):
            if self._origin + target > self._first_stamp:
                self._track.seek(self._origin + target)
                decoded = self._decode()
                keys = (frame for frame in decoded if self._track.indexed or frame.key_frame)
                first = next(keys, None)
                stamp = None if first is None else self._track.stamp(first)
                if first and stamp is not None and stamp <= self._origin + start:
                    return chain([first], decoded)
        self._track.seek(self._first_stamp if self._track.indexed else 0)
        return self._decode()

    def _decode(self) -> Iterator[av.VideoFrame]:
        damage, warned = Damage(self._track), False
        for packet in self._track.packets():
            frames = damage.decode(packet)
            if damage.share and (frames or not packet.size):  # An empty packet ends the track.
                damage.check()
                if not warned:
                    warned = True
                    logger.warning("%s: skipped some broken frames.", self._track.path)
            yield from frames


Video = Reader | Stills | Animation


@contextmanager
def open_video(video: Path | Frames, fps: float = 3.0) -> Iterator[Video]:
    """Open a file, a folder of frames or frames in memory. Images with no rate are at `fps`."""
    with blaming(video):
        if isinstance(video, Frames):
            images, rate = video.images, video.fps or fps
            yield Stills(
                lambda i: av.VideoFrame.from_ndarray(images[i], "rgb24"), len(images), rate
            )
        elif video.is_dir():
            if not (files := numbered_images(video)):
                cause = "it is a folder, but not of one series of numbered images"
                raise BadVideoError(video, cause)
            yield Stills(lambda index: _image(video, files[index]), len(files), fps)
        elif is_animated_webp(video):
            with open_file(video) as file, Image.open(file, formats=["WEBP"]) as image:
                yield Animation(image)
        else:
            with open_track(video) as track:
                yield Reader(track)


def _with_tail(frames: Decoded, start: float) -> Decoded:
    """A short tail of sound is no part of the video, but a segment may still start in it."""
    previous = None
    for shown in frames:
        is_short_tail = shown.frame is previous and shown.duration <= _TAIL
        if not is_short_tail or shown.time - TOLERANCE < start < shown.time + shown.duration:
            yield shown
        previous = shown.frame


def _reopened(path: Path, start: float) -> Decoded:
    with open_track(path) as track:
        yield from Reader(track)._timed(start)


def _image(folder: Path, name: str) -> av.VideoFrame:
    try:
        with blaming(folder / name), open_track(folder / name) as track:
            reader = Reader(track)
            return reader.shown(reader.first)
    except BadVideoError as error:
        cause = f"of its frame {name}, {error.cause}"
        raise BadVideoError(folder, cause, error.may_pass) from error


@contextmanager
def blaming(video: Path | Frames) -> Iterator[None]:
    """What goes wrong while this video is decoded or drawn becomes its BadVideoError."""
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        reason = error.strerror or error
        # Pillow's errors have no number, and EINVAL is a seek to where no file could reach.
        of_disk = not isinstance(error, av.FFmpegError) and error.errno not in (None, errno.EINVAL)
        if of_disk or error.errno == errno.ENOMEM:
            raise BadVideoError(video, f"it can't be read ({reason})", may_pass=True) from error
        cause = f"it can't be read, and may be truncated or not a video ({reason})"
        raise BadVideoError(video, cause) from error
    except (ValueError, ArithmeticError, EOFError, Image.DecompressionBombError) as error:
        raise BadVideoError(video, str(error).rstrip(".")) from error


def duration(video: Path | Frames, limit: float | None = None, fps: float = 3.0) -> float:
    """Seconds until the last picture leaves the screen, or `limit` if that is less."""
    with open_video(video, fps) as opened:
        return opened.length(math.inf if limit is None else limit)


def sample_frames(
    path: Path | Frames,
    fps: float,
    start: float | None,
    end: float | None,
    size: Callable[[Geometry], Size],
) -> Iterator[tuple[Painter, av.VideoFrame]]:
    """Frame k is the one on screen k/fps seconds into the clip, and there is at least one.

    Each comes with the painter that draws it, so that unused ones cost no scaling.
    """
    if (start or 0) < 0 or (end is not None and end <= (start or 0)):
        raise BadVideoError(path, f"there is no segment from {start or 0} s to {end} s")
    empty = True
    with open_video(path, fps) as video:
        painter = Painter(video.geometry, size(video.geometry))
        for frame in on_screen(video.frames(start), ticks(fps, start, end)):
            empty = False
            yield painter, frame
    if empty:
        raise BadVideoError(path, f"it ends before the segment starts, at {start} s")
