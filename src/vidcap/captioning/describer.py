"""What a model has to provide to caption videos, and what it is given. Nothing here is heavy."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from vidcap.video.sampling import choose
from vidcap.video.source import Frames

if TYPE_CHECKING:
    from vidcap.systems.system import Description
    from vidcap.video.picture import Image


class Frame(NamedTuple):
    time: float  # Seconds from the clip's start.
    image: "Image"  # RGB: (height, width, 3) uint8


@dataclass(frozen=True, slots=True)
class Clip:
    """A video from `start` to `end` seconds. None stands for the video's own start or end."""

    video: Path | Frames
    start: float | None = None
    end: float | None = None
    text: Mapping[str, str] = field(default_factory=dict)  # What is known of it, by record key.
    arrays: Mapping[str, Path] = field(default_factory=dict)  # Its imported features, by name.
    decoded: Frames | None = None  # Its frames, if cutting had them in hand.

    def frames(self, count: int, size: int, fps: float = 3.0) -> list[Frame]:
        """Up to `count`, evenly spread among `fps` a second, and at most `size` on the short side.

        A video that can't be decoded raises BadVideoError.
        """
        from vidcap.video.seek import SoughtFrames

        video, start, end = self.video, self.start, self.end
        if self.decoded:
            video, start, end = self.decoded, None, None
        found = SoughtFrames(video, fps, start, end, lambda picture: picture.capped(size))
        chosen = choose(found.count, count, "even")
        return [Frame(n / fps, rgb) for n, rgb in zip(chosen, found.images(chosen), strict=True)]


def if_blank(images: "Sequence[Image]") -> "Description | None":
    """What to say, without asking the model, of frames that show nothing. It would invent."""
    from vidcap.systems.system import Description
    from vidcap.video.faults import fault

    nothing = Description(None, None, [("", 0)], [], doubt="the picture is blank")
    return nothing if fault(images) == "blank" else None


class Describer(Protocol):
    """Anything that can look at clips and say what they show. A subclass needs only `describe`."""

    batch_size: int = 8
    decoders: int = 1  # Videos that are cut side by side, to keep up with it.
    reads_videos: bool = True  # If not, a clip's `video` is an array of imported features.
    # The rate and short side of the frames that cutting should keep, to spare a second decoding.
    keeps: tuple[float, int] | None = None
    span: float = 60  # Seconds. A longer clip is described in parts.
    summarises: bool = True  # If not, only the most typical part's caption is in its style.

    def describe(self, clips: Sequence[Clip]) -> "Sequence[Description | VidcapError]":
        """One for each clip. A bad clip gets its error in its place; one that is raised ends the
        run."""

    def describe_all(
        self, batches: Iterable[Sequence[Clip]]
    ) -> "Generator[Sequence[Description | VidcapError]]":
        """`describe`, of each batch in turn. It may read ahead, to have several under way."""
        return (self.describe(clips) if clips else () for clips in batches)

    def length(self, clip: Clip) -> float:
        """Seconds from the video's start until it or the clip ends."""
        from vidcap.video.reader import duration

        return duration(clip.video, clip.end)

    def with_decoding(self, **changes: object) -> "Describer":
        """The same, with these keys of `DecodingSettings` changed, such as `beam`."""
        raise VidcapError(f"This model takes no {', '.join(changes)}. Leave that out.")


class Abilities(NamedTuple):
    """What a describer can be asked for."""

    beam: int = 1
    entities: bool = False
    calibrated_on: str | None = None  # In words. Without it, captions have no confidence.
    imported: Sequence[str] = ()  # The feature sets that it must be given as arrays.
    reads_videos: bool = True


class Loader(Protocol):
    """A describer that is not loaded yet, since a run may be refused, or find nothing to do."""

    def abilities(self) -> Abilities: ...

    def identity(self, digests: ContentDigests) -> object:
        """All that its captions depend on, as plain data."""

    def load(self, device: str, bare: bool = False) -> Describer:
        """`bare` may leave out the models that give only the confidence and the embedding."""
