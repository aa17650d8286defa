"""A clip, in a file or in memory, and what is raised when its video is at fault."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidcap.errors import VidcapError
from vidcap.files.digests import DIGEST_LENGTH, ContentDigests, digest

if TYPE_CHECKING:
    from vidcap.video.picture import Image


@dataclass(frozen=True, slots=True)
class Source:
    """A video file or a folder of frames, or its segment from `start` to `end` seconds."""

    id: str
    path: Path
    digest: str  # Of the file's content.
    start: float | None = None
    end: float | None = None
    corrections: Sequence[str] = ()  # See video/corrections.py.
    verify: bool = True  # False if `digest` only stands in for the content.

    @property
    def key(self) -> str:
        """The same for the same content and segment, whatever the id and the path."""
        content = digest([self.digest, *self.corrections]) if self.corrections else self.digest
        if not self.start and self.end is None:
            return content
        end = None if self.end is None else float(self.end)
        return digest([content, float(self.start or 0), end])

    def watch(self, digests: ContentDigests | None = None) -> Callable[..., None]:
        """Check the file against `digest` before it is read. Call the result before storing.

        Give it the outcome if that may be an error. One that may pass is raised, and so never kept.
        """
        if not self.verify or len(self.digest) != DIGEST_LENGTH:
            return lambda outcome=None: None

        def state() -> object:
            with suppress(OSError):
                return [file.stat().st_ctime_ns for file in (self.path, *self.path.glob("*"))]
            return None

        def check(outcome: object = None) -> None:
            if isinstance(outcome, BadVideoError) and outcome.may_pass:
                raise VidcapError(f"{outcome} All that is finished is kept.") from outcome
            if content != self.digest or state() != before:
                raise VidcapError(
                    f"{self.path} has changed, gone or become unreadable since this run began. "
                    "Run again: all that is finished is kept."
                )

        before, content = state(), None
        with suppress(OSError):
            content = (digests or ContentDigests()).of(self.path)
        check()
        return check


class Frames:
    """A clip in memory: RGB arrays, tensors or PIL images, in a list or stacked.

    Without `fps`, they are taken to be at the feature set's own rate.
    """

    def __init__(self, images: Iterable[Any], fps: float | None = None) -> None:
        if hasattr(images, "convert") or getattr(images, "ndim", 4) < 4:
            raise VidcapError(
                "The frames are one image, or have no colour axis. Give a list of images, or an "
                "array of shape (frames, height, width, 3) or (frames, 3, height, width)."
            )
        self.images, self.fps = [_rgb(image) for image in images], fps
        if not self.images or not (fps is None or fps > 0):
            raise VidcapError("There are no frames, or their `fps` isn't above 0. Give some.")

    def __str__(self) -> str:
        return f"The {len(self.images)} frames in memory"


def _rgb(image: Any) -> "Image":
    import numpy as np

    if hasattr(image, "convert"):
        image = image.convert("RGBA")
    elif hasattr(image, "detach"):
        image = (image.float() if image.is_floating_point() else image).detach().cpu()
    pixels = np.asarray(image)
    shape = pixels.shape
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    elif pixels.ndim == 3 and shape[2] not in (1, 3, 4):
        pixels = pixels.transpose(1, 2, 0)
    most = {"f": 1, "u": 255, "i": 255}.get(pixels.dtype.kind)
    is_image = most and pixels.size and pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4)
    if not is_image or not 0 <= pixels.min() <= pixels.max() <= (most or 0) + 1e-3:
        raise VidcapError(
            f"A frame is {pixels.dtype} in shape {shape}. Give RGB in shape (height, width, 3) or "
            "(3, height, width): integers from 0 to 255 or floats from 0 to 1, not normalised."
        )
    pixels = (255 * pixels).round() if most == 1 else pixels
    pixels = pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels
    pixels = np.ascontiguousarray(pixels, np.uint8)
    return flattened(pixels) if pixels.shape[2] == 4 else pixels


def flattened(rgba: "Image") -> "Image":
    """Laid over white."""
    ink = (255 - rgba[..., :3]).astype("uint16") * rgba[..., 3:]
    rgb: Image = 255 - ((ink + 127) // 255).astype("uint8")
    return rgb


class BadVideoError(VidcapError):
    """One video can't be used. Stages that handle many record the cause and go on.

    If it `may_pass`, the disk is at fault and not the content: store nothing, and try again.
    """

    def __init__(self, path: Path | Frames, cause: str, may_pass: bool = False) -> None:
        remedy = "Check the file and its disk, and run again" if may_pass else "Replace the file"
        super().__init__(f"{path}: {cause}. {remedy}, or leave it out.")
        self.path, self.cause, self.may_pass = path, cause, may_pass
