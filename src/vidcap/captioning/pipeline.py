"""The steps from videos to records, in order and in flat memory."""

import gc
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

from vidcap.captioning.camera import with_camera
from vidcap.captioning.cut import Piece, Video, cut
from vidcap.captioning.describer import Clip, Describer, Loader
from vidcap.captioning.hearing import Hearing
from vidcap.captioning.library import add_thumbnails
from vidcap.captioning.records import Record, Request, edited, record_of
from vidcap.captioning.summary import in_parts, joined
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from vidcap.files.threads import ahead
from vidcap.video.source import BadVideoError

if TYPE_CHECKING:
    from vidcap.config.training import DecodingSettings

HELD_SECONDS = 4  # Of decoded frames, for each place in a batch. One that holds more is full.


@dataclass(frozen=True)
class Task:
    """A describer, and what is asked of it. It is loaded when the first record is wanted."""

    loader: Loader
    request: Request
    device: str
    decoding: "DecodingSettings | None" = None  # In place of the describer's own.
    bare: bool = False  # Only the captions will be read, and the records are kept nowhere.

    def identity(self, digests: ContentDigests) -> object:
        """All that a video's records depend on but the video. Stored records name its digest."""
        asked = {key: value for key, value in asdict(self.request).items() if value}
        return [self.loader.identity(digests), asked, self.decoding and self.decoding.model_dump()]

    def run(self, videos: Iterable[Video]) -> Generator[Record]:
        yield from caption(videos, self._load(), self.request, self.device)

    def run_unedited(self, videos: Iterable[Video]) -> Generator[Record]:
        """A record for each piece, with none merged or withheld, and any thumbnail in hand."""
        for piece in described(videos, self._load(), self.request, self.device):
            record = record_of(piece, self.request)
            if piece.clip.decoded and "error" not in record:
                add_thumbnails(piece.clip.decoded, piece.start, [record])
            yield record

    def _load(self) -> Describer:
        gc.disable()  # Or it keeps going over the million objects that importing makes.
        try:
            describer = self.loader.load(self.device, self.bare)
        finally:
            gc.enable()
        return describer.with_decoding(**dict(self.decoding)) if self.decoding else describer


def caption(
    videos: Iterable[Video], describer: Describer, request: Request, device: str = "auto"
) -> Iterator[Record]:
    pieces = described(videos, describer, request, device)
    return edited((record_of(piece, request) for piece in pieces), request)


def described(
    videos: Iterable[Video],
    describer: Describer,
    request: Request,
    device: str,
    batch_size: int | None = None,
) -> Iterator[Piece]:
    """A step that adds to a clip's `text` goes after `in_parts`; a check, before `joined`."""
    if request.beam:
        describer = describer.with_decoding(beam=request.beam)
    pieces = cut(videos, describer, request.every, request.shots, request.camera)
    pieces = with_camera(pieces, describer) if request.camera else pieces
    pieces = in_parts(pieces, describer, request)
    batches = ahead(_batches(pieces, batch_size or describer.batch_size))
    pieces = _describe(map(Hearing(request, device), batches), describer)
    return joined(pieces, describer, request)


def _describe(batches: Iterable[list[Piece]], describer: Describer) -> Iterator[Piece]:
    failed = None  # One error says it for the rest of a video.
    begun = deque[list[Piece]]()

    def clips() -> Iterator[list[Clip]]:
        for batch in batches:
            begun.append([piece for piece in batch if piece.video is not failed])
            yield [piece.clip for piece in begun[-1] if piece.found is None]

    for answers in map(iter, describer.describe_all(clips())):
        batch = begun.popleft()
        changed = {video for video in {piece.video for piece in batch} if video.has_changed()}
        for piece in batch:
            found = piece.found or next(answers)
            if piece.video in changed:  # These frames may be another file's.
                found = BadVideoError(piece.clip.video, "it changed while it was read", True)
            if piece.video is not failed:
                failed = piece.video if isinstance(found, VidcapError) else None
                yield replace(piece, found=found, last=piece.last or bool(failed))


def _batches(pieces: Iterable[Piece], size: int) -> Iterator[list[Piece]]:
    """The first piece goes alone, so that a caption shows soon."""
    batch, held = [], 0.0
    for number, piece in enumerate(pieces):
        batch.append(piece)
        held += (piece.end or 0) - (piece.start or 0) if piece.clip.decoded else 0
        if not number or len(batch) == size or held > HELD_SECONDS * size:
            yield batch
            batch, held = [], 0.0
    if batch:
        yield batch
