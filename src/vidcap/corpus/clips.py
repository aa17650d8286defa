"""The one form that all annotations take: clips, each with its split and captions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from vidcap.files.formats import Format

Split = Literal["train", "val", "test", "unlabelled"]
SPLITS: tuple[Split, ...] = ("train", "val", "test", "unlabelled")
_CLIPS = Format("clips", 1)


@dataclass(frozen=True, slots=True)
class Clip:
    """A video, or a segment of one."""

    id: str
    video: str  # The name by which its file is found.
    split: Split
    captions: tuple[str, ...]
    group: str  # Clips of one recording share it, and are never parted by a split or a fold.
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True)
class Layout:
    """How a file was read, for people to check."""

    file: str
    container: str  # Such as "JSON records".
    fields: dict[str, str] = field(default_factory=dict)  # From each role to where it came from.
    ignored: tuple[str, ...] = ()


@dataclass(frozen=True)
class Corpus:
    clips: tuple[Clip, ...]  # Sorted by id.
    warnings: tuple[str, ...] = ()  # For the caller to show.
    aliases: Mapping[str, str] = field(default_factory=dict)  # From a clip's other name to its id.
    bad_rows: tuple[str, ...] = ()  # Left out: the file, the place and the cause of each.
    layouts: tuple[Layout, ...] = field(default=(), compare=False)

    def split(self, name: Split) -> list[Clip]:
        return [clip for clip in self.clips if clip.split == name]


def references(clips: Iterable[Clip]) -> dict[str, tuple[str, ...]]:
    """The captions of each clip that has any."""
    return {clip.id: clip.captions for clip in clips if clip.captions}


def clip_rows(clips: Iterable[Clip]) -> list[dict[str, object]]:
    return [{name: getattr(clip, name) for name in Clip.__slots__} for clip in clips]


def save_clips(path: Path, clips: Iterable[Clip]) -> None:
    _CLIPS.write(path, {"clips": clip_rows(clips)})


def load_clips(path: Path) -> list[Clip]:
    rows = _CLIPS.read(path)["clips"]
    return [Clip(**{**row, "captions": tuple(row["captions"])}) for row in rows]
