"""Cutting videos into the pieces that each get a caption: shots, intervals, or the whole."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidcap.captioning.describer import Clip, Describer
from vidcap.errors import VidcapError
from vidcap.files.threads import side_by_side
from vidcap.video.source import BadVideoError, Frames

if TYPE_CHECKING:
    from vidcap.systems.system import Description

SHORTEST_TAIL = 0.25  # Of an interval. A shorter last piece joins the one before it.
_HEAD_START = 4  # Pieces of a video that are cut before its turn. Each may hold its frames.


class Video:
    """A clip that is to be cut and captioned, and how its files stood when this was made."""

    __slots__ = ("_beside", "_state", "clip", "done")

    def __init__(
        self, clip: Clip, done: float = 0, beside: Callable[[Path], list[Path]] = lambda video: []
    ) -> None:
        """`beside` gives the other files that count as its content."""
        self.clip, self._beside, self._state = clip, beside, _state(clip, beside)
        self.done = done  # An earlier run has captioned the pieces that end by this time.

    def has_changed(self) -> bool:
        return _state(self.clip, self._beside) != self._state


@dataclass(frozen=True)
class Piece:
    """A part of a video, or all of it. Each video has at least one, and a failure is its last."""

    video: Video
    clip: Clip
    start: float | None = None  # As its record will give them. A whole video's clip has neither.
    end: float | None = None
    last: bool = True
    found: "Description | VidcapError | None" = None  # None until it is described, or fails.
    whole: "Piece | None" = None  # That which it is a part of, for a while. See `summary`.


def cut(
    videos: Iterable[Video], describer: Describer, every: float | None, shots: bool, camera: bool
) -> Iterator[Piece]:
    """`every` is a piece's length in seconds; with `shots`, the longest.

    Finding shots decodes every frame, so that pass also keeps what later steps will look at.
    """
    if shots and not describer.reads_videos:
        raise VidcapError("This bundle reads arrays, which show no shots. Use --every.")
    of = partial(_pieces, describer=describer, every=every, shots=shots, camera=camera)
    for video, pieces in side_by_side(of, videos, describer.decoders, _HEAD_START):
        piece = next(pieces)
        for following in pieces:
            if round(piece.end or math.inf, 3) > video.done:
                yield replace(piece, last=False)
            piece = following
        yield piece


def unreadable(file: Path | Frames, error: OSError) -> BadVideoError:
    return BadVideoError(file, f"it can't be read ({error.strerror})", may_pass=True)


def _pieces(
    video: Video, describer: Describer, every: float | None, shots: bool, camera: bool
) -> Iterator[Piece]:
    clip = video.clip
    try:
        if isinstance(clip.video, Frames):
            if shots or every or clip.start is not None or clip.end is not None:
                raise VidcapError("Times and shots are for files. Give the frames you want.")
            yield Piece(video, clip)
        elif shots:
            for part in _shots(clip.video, clip, describer, every, camera):
                yield Piece(video, part, part.start, part.end)
        else:
            first, last = clip.start or 0.0, describer.length(clip)
            if last <= first and (first or every):
                raise VidcapError(
                    f"{clip.video} ends at {last:.1f} s. Give an earlier start than {first} s."
                )
            if not every:
                yield Piece(video, clip, first, last)
                return
            count = max(1, math.ceil((last - first) / every - SHORTEST_TAIL))
            for start, end in pairwise(chain((first + n * every for n in range(count)), [last])):
                yield Piece(video, replace(clip, start=start, end=end), start, end)
    except VidcapError as error:
        yield Piece(video, clip, found=error)
    except OSError as error:
        yield Piece(video, clip, found=unreadable(clip.video, error))


def _shots(
    path: Path, clip: Clip, describer: Describer, longest: float | None, camera: bool
) -> Iterator[Clip]:
    from vidcap.video.shots import shots

    options: dict[str, Any] = {}
    if longest:
        options |= {"longest": longest, "shortest": min(1, longest / 2)}
    if describer.keeps:
        options["fps"], options["short_side"] = describer.keeps
    for shot in shots(path, clip.start, clip.end, camera=camera, **options):
        text = {**clip.text, "camera": shot.camera} if shot.camera else clip.text
        yield replace(clip, start=shot.start, end=shot.end, decoded=shot.frames, text=text)


def _state(clip: Clip, beside: Callable[[Path], list[Path]]) -> object:
    if isinstance(clip.video, Frames):
        return None
    try:
        found = [os.stat(file) for file in (clip.video, *clip.arrays.values(), *beside(clip.video))]
    except OSError:
        return None
    return [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in found]
