"""What is asked of a collection of videos, and the records that answer. Nothing here is heavy."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypedDict, cast

from vidcap.captioning.camera import ending_with
from vidcap.captioning.cut import Piece
from vidcap.errors import VidcapError
from vidcap.files.endpoint import QuestionError
from vidcap.video.source import BadVideoError, Frames

SUMMARY = "summary"  # The style that `Request.summary` stands for.
UNCALIBRATED = (
    "has no calibration, so its captions have no confidence. Leave out --min-confidence. Or get "
    "one: use `pretrained` with its own model, prompt and frames, or build a bundle on "
    "English captions with a validation split."
)
_FILLERS = {"a", "an", "the", "is", "are"}
_MAY_DIFFER = {"start", "end", "caption", "confidence", "best", "entities", "last", "thumbnail"}
_MAY_DIFFER |= {"embedding", "sentences"}


class Record(TypedDict, total=False):
    """A caption of a piece of video, or the reason why there is none."""

    path: str | None  # None for frames in memory.
    start: float | None
    end: float | None
    caption: str | None
    confidence: float | None
    last: bool  # Of its video's records.
    # These are there only where they apply:
    camera: str
    best: list[dict[str, Any]]
    entities: list[dict[str, Any]]
    sentences: list[dict[str, Any]]
    note: str
    speech: str
    screen_text: str
    embedding: str  # Of the frames, for search.
    doubt: str
    withheld: str
    error: str
    permanent: bool  # The error lies in the video's content, so trying again would not help.
    # In a journal:
    location: str  # The video's absolute path.
    digest: str | None
    settings: str
    # In a library:
    id: str
    thumbnail: str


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
    prefix: str | None = None
    summary: bool = False  # A paragraph for each piece, from the captions of its parts.
    speech: bool = False
    whisper: str | None = None  # The model that hears every video, whatever subtitles it has.
    screen_text: bool = False
    camera: bool = False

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
        if self.whisper and not self.speech:
            raise VidcapError("`whisper` names the model for speech. Ask for `speech` too.")

    @property
    def cuts(self) -> bool:
        return self.shots or self.every is not None

    def beside(self, video: Path) -> list[Path]:
        """The other files that its records depend on."""
        if not self.speech or self.whisper:
            return []
        from vidcap.captioning.speech import subtitles_beside

        return [file] if (file := subtitles_beside(video)) else []

    def worded(self, caption: str, camera: str | None) -> str:
        caption = ending_with(camera, caption)
        return f"{self.prefix.strip()} {caption}".lstrip() if self.prefix and caption else caption


def record_of(piece: Piece, request: Request) -> Record:
    video, found = piece.clip.video, piece.found
    times = Record(start=_rounded(piece.start), end=_rounded(piece.end))
    if isinstance(found, VidcapError):
        return failure(video, found) | times
    assert found
    record = Record(path=str(video) if isinstance(video, Path) else None) | times
    record["caption"], record["confidence"] = found.caption, _rounded(found.confidence)
    if request.best:
        record["best"] = _scored("caption", found.best[: request.best])
    if request.entities:
        record["entities"] = _scored("entity", found.entities)
    if found.sentences:
        rounded = (each._replace(confidence=round(each.confidence, 3)) for each in found.sentences)
        record["sentences"] = [each._asdict() for each in rounded]
    if found.note and found.caption:
        record["note"] = found.note
    if found.embedding:
        record["embedding"] = found.embedding
    if found.doubt:
        record["doubt"] = found.doubt
        if not found.caption:
            record = _withheld(record, found.doubt)
    return record | cast(Record, piece.clip.text) | {"last": piece.last}


def failure(video: Path | Frames, error: VidcapError) -> Record:
    return Record(
        path=str(video) if isinstance(video, Path) else None,
        start=None,
        end=None,
        caption=None,
        confidence=None,
        error=str(error) if str(video) in str(error) else f"{video}: {error}",
        permanent=isinstance(error, BadVideoError | QuestionError) and not error.may_pass,
        last=True,
    )


def edited(records: Iterable[Record], request: Request) -> Iterator[Record]:
    """The pieces' records as a user gets them. A library does this as it reads them."""
    for record in _merged(records, request) if request.shots else records:
        if why := _doubted(record, request):
            record = _withheld(record, why)
        elif record["caption"]:
            worded = partial(request.worded, camera=record.get("camera"))
            record = record | {"caption": worded(record["caption"])}
            if best := record.get("best"):
                record["best"] = [b | {"caption": worded(b["caption"])} for b in best]
        yield record


def _withheld(record: Record, why: str) -> Record:
    record = record | {"caption": None, "withheld": why}
    record.pop("best", None)
    record.pop("entities", None)
    record.pop("sentences", None)
    return record


def _merged(records: Iterable[Record], request: Request) -> Iterator[Record]:
    """Neighbours that say the same become one record, as sure as the less sure of them."""

    def gist(record: Record) -> object:
        words = re.findall(r"\w+", (record["caption"] or "").casefold())
        rest = {key: value for key, value in record.items() if key not in _MAY_DIFFER}
        return [w for w in words if w not in _FILLERS], rest, bool(_doubted(record, request))

    held: Record | None = None
    for record in records:
        if held and record["caption"] and not record.get("speech") and gist(held) == gist(record):
            least = record["confidence"] and min(record["confidence"], held["confidence"] or 0)
            record = held | {"end": record["end"], "confidence": least, "last": record["last"]}
        elif held and not may_pass(record):  # Or the next try says where this one ends.
            yield held
        held = None if record["last"] else record
        if not held:
            yield record


def _doubted(record: Record, request: Request) -> str | None:
    if not request.min_confidence or record["caption"] is None:
        return None
    if (confidence := record["confidence"]) is None:
        raise VidcapError(f"This captioner {UNCALIBRATED}")
    if confidence >= request.min_confidence:
        return None
    cause = f"{record['doubt']}, and " if "doubt" in record else ""
    return f"{cause}the confidence, {confidence:g}, is under {request.min_confidence:g}"


def supported_text(record: Record) -> str:
    """What is fit to learn from. A caption that could not be checked is taken as it is."""
    if checked := record.get("sentences"):
        return " ".join(each["text"] for each in checked if each["supported"])
    return record["caption"] or ""


def may_pass(record: Record) -> bool:
    """Whether it is an error that is worth another try."""
    return "error" in record and not record.get("permanent")


def one_video(stream: Iterator[Record]) -> Iterator[Record]:
    """The next video's records. None after them is asked for."""
    for record in stream:
        yield record
        if record["last"]:
            return


def as_json(content: object, indent: int | None = None) -> bytes:
    """In UTF-8. The bytes of a name that isn't become \\udcXX, which is JSON's own escape too."""
    return json.dumps(content, ensure_ascii=False, indent=indent).encode(errors="backslashreplace")


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 3)


def _scored(key: str, pairs: Sequence[tuple[str, float]]) -> list[dict[str, Any]]:
    return [{key: text, "score": round(score, 4)} for text, score in pairs]
