"""What is asked of a collection of videos, and the records that answer. Nothing here is heavy."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidcap.errors import VidcapError
from vidcap.video.source import Frames

if TYPE_CHECKING:
    from vidcap.systems.system import Description

Record = dict[str, Any]  # docs/captioning.md lists its keys.
_FILLERS = {"a", "an", "the", "is", "are"}


@dataclass(frozen=True)
class Request:
    start: float | None = None
    end: float | None = None
    every: float | None = None  # Seconds in a piece; with `shots`, in the longest.
    shots: bool = False
    beam: int | None = None
    best: int | None = None
    entities: bool = False
    min_confidence: float | None = None

    def __post_init__(self) -> None:
        first, end = self.start or 0, self.end
        if not (0 <= first < math.inf and (end is None or first < end < math.inf)):
            until = "the end" if end is None else f"{end} s"
            raise VidcapError(
                f"There is no time range from {first} s to {until}. "
                "Give a start of 0 or more, and a later end."
            )
        if self.every is not None and not 0.001 <= self.every < math.inf:
            raise VidcapError(f"The interval is {self.every} s. Give a millisecond or more.")
        if self.beam is not None and self.beam < 1:
            raise VidcapError(f"The beam is {self.beam}. Give 1 or more.")
        if not 0 <= (self.min_confidence or 0) <= 1:
            raise VidcapError(f"The least confidence is {self.min_confidence}. Give 0 to 1.")

    @property
    def cuts(self) -> bool:
        return self.shots or self.every is not None


@dataclass(frozen=True, slots=True)
class Job:
    video: Path | Frames
    arrays: Mapping[str, Path] = field(default_factory=dict)  # Of further imported feature sets.
    span: tuple[float | None, float | None] | None = None  # In place of the request's.
    done: float = 0  # An earlier run has captioned the pieces that end by this time.


@dataclass(frozen=True)
class Piece:
    """A video, or a part of one. Each job has at least one, and a failure is its last."""

    job: Job
    start: float | None = None
    end: float | None = None
    last: bool = True
    error: Exception | None = None


def records(
    described: Iterable[tuple[Piece, "Description | None"]], request: Request
) -> Iterator[Record]:
    """Neighbouring shots that say the same become one record, as sure as the less sure of them."""
    held: tuple[Piece, Description] | None = None
    for piece, found in described:
        if held and found and _gist(held[1], request) == _gist(found, request):
            least = found.confidence and min(found.confidence, held[1].confidence or 0)
            piece, found = replace(piece, start=held[0].start), replace(held[1], confidence=least)
        elif held:
            yield _record(*held, request)
        held = (piece, found) if found and request.shots and not piece.last else None
        if not held:
            yield _record(piece, found, request)


def _gist(found: "Description", request: Request) -> object:
    words = [word for word in re.findall(r"\w+", found.caption.casefold()) if word not in _FILLERS]
    return words, found.doubt, bool(_withheld(found, request))


def _withheld(found: "Description", request: Request) -> str | None:
    if not request.min_confidence:
        return None
    if found.confidence is None:
        raise VidcapError(
            "This captioner has no calibration, so its captions have no confidence. Leave out "
            "--min-confidence, or rebuild the bundle."
        )
    if (confidence := round(found.confidence, 3)) >= request.min_confidence:
        return None
    cause = f"{found.doubt}, and " if found.doubt else ""
    return f"{cause}the confidence, {confidence:g}, is under {request.min_confidence:g}"


def _record(piece: Piece, found: "Description | None", request: Request) -> Record:
    video = piece.job.video
    record: Record = {
        "path": str(video) if isinstance(video, Path) else None,
        "start": _rounded(piece.start),
        "end": _rounded(piece.end),
        "caption": None,
        "confidence": _rounded(found.confidence if found else None),
    }
    if found is None:
        error = str(piece.error)
        record["error"] = error if str(video) in error else f"{video}: {error}"
    elif why := _withheld(found, request):
        record["withheld"] = why
    else:
        record["caption"] = found.caption
        if request.best:
            record["best"] = _scored("caption", found.best[: request.best])
        if request.entities:
            record["entities"] = _scored("entity", found.entities)
    if found and found.doubt:
        record["doubt"] = found.doubt
    return record | {"last": piece.last}


def one_video(stream: Iterator[Record]) -> Iterator[Record]:
    """The next video's records. None after them is asked for."""
    for record in stream:
        yield record
        if record["last"]:
            return


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 3)


def _scored(key: str, pairs: Sequence[tuple[str, float]]) -> list[Record]:
    return [{key: text, "score": round(score, 4)} for text, score in pairs]
