"""Finding the videos under a folder, and the places in it that could not be seen."""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vidcap.corpus.names import VIDEO_EXTENSIONS, is_hidden, walk
from vidcap.errors import VidcapError

_IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp")


@dataclass(frozen=True)
class Found:
    files: list[Path]  # In order.
    unseen: dict[Path, str]  # Folders and links that may hold more, each with a message.


def find_videos(folder: Path) -> Found:
    """The videos at any depth. Failing any, the folders of frames."""
    unseen: dict[Path, str] = {}
    files = _files(folder, VIDEO_EXTENSIONS, unseen)
    return Found(files, {place: why for place, why in unseen.items() if _may_hold_videos(place)})


def video_files(folder: Path, suffixes: Collection[str] = VIDEO_EXTENSIONS) -> list[Path]:
    """For work that needs them all: a folder that can't be listed is an error."""
    return _files(folder, suffixes, None)


def image_folders(names: list[str]) -> list[str]:
    return sorted({image.rpartition("/")[0] for image in _ending_in(_IMAGES, names)})


def numbered_images(folder: Path) -> list[str]:
    """A folder's frames in the order of their numbers, or none if it has several series."""
    series = defaultdict(list)
    for name in os.listdir(folder):
        # MMAction2 keeps optical flow beside the frames.
        if name.lower().endswith(_IMAGES) and not is_hidden(name) and not name.startswith("flow_"):
            parts = re.split(r"(\d+)", name.lower().rpartition(".")[0])
            if len(parts) > 1:
                series[tuple(parts[::2])].append(([*map(int, parts[1::2])], name))
    return [name for _, name in sorted(*series.values())] if len(series) == 1 else []


def listing(folder: Path, unseen: dict[Path, str] | None = None) -> list[str]:
    if not os.path.isdir(folder):
        raise VidcapError(f"{folder} is not a folder. Check the path, or put the files there.")
    return sorted(walk(folder, unseen))


def _files(folder: Path, suffixes: Collection[str], unseen: dict[Path, str] | None) -> list[Path]:
    names = listing(folder, unseen)
    files = wanted_files(folder, names, suffixes)
    if not files and suffixes == VIDEO_EXTENSIONS:
        files = [name for name in image_folders(names) if numbered_images(folder / name)]
    return [folder / file for file in files]


def is_animated_webp(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        header = file.read(21)
    return header[8:16] == b"WEBPVP8X" and any(flags & 2 for flags in header[20:])


def wanted_files(folder: Path, names: list[str], suffixes: Collection[str]) -> list[str]:
    """Those with one of the suffixes, less WebP that is only a picture."""
    return [name for name in _ending_in(suffixes, names) if not _is_still(folder, name)]


def _is_still(folder: Path, name: str) -> bool:
    with suppress(OSError):  # Decoding will say why it can't be read.
        return name.lower().endswith(".webp") and not is_animated_webp(folder / name)
    return False


def _ending_in(suffixes: Collection[str], names: list[str]) -> list[str]:
    endings = tuple(suffix.lower() for suffix in suffixes)
    return [name for name in names if name.lower().endswith(endings)]


def _may_hold_videos(place: Path) -> bool:
    """A broken link doesn't say what it led to, but one named notes.txt is no loss."""
    is_other_file = place.suffix.lower() not in VIDEO_EXTENSIONS and mimetypes.guess_type(place)[0]
    return os.path.isdir(place) or not is_other_file
