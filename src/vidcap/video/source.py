"""A clip to be decoded, and what is raised when its file is at fault."""

from dataclasses import dataclass
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.files.digests import digest


@dataclass(frozen=True, slots=True)
class Source:
    """A video file, or its segment from `start` to `end` seconds."""

    id: str
    path: Path
    digest: str  # Of the file's content.
    start: float | None = None
    end: float | None = None

    @property
    def key(self) -> str:
        """The same for the same content and segment, whatever the id and the path."""
        if not self.start and self.end is None:
            return self.digest
        end = None if self.end is None else float(self.end)
        return digest([self.digest, float(self.start or 0), end])


class BadVideoError(VidcapError):
    """One video can't be used. Stages that handle many record the cause and go on."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}. Replace the file, or leave it out.")
        self.cause = cause
