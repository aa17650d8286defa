"""The videos that a user's files and folders stand for."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vidcap.captioning.describer import Clip
from vidcap.errors import VidcapError
from vidcap.video.find import Found, find_videos


@dataclass
class Listing:
    names: dict[Path, Path] = field(default_factory=dict)  # Each file's, below its folder.
    problems: dict[Path, str] = field(default_factory=dict)  # Where none could be found, and why.
    folders: list[Path] = field(default_factory=list)  # Those that were searched.

    def lacks(self, place: str) -> bool:
        """Whether a video at this `location` has surely gone, and is not just out of sight."""
        under = Path(place).is_relative_to
        return (
            not os.path.lexists(place)
            and any(under(os.path.realpath(folder)) for folder in self.folders)
            and not any(under(os.path.realpath(path)) for path in self.problems)
        )

    def leave_out(self, problems: Mapping[Path, str]) -> None:
        self.problems |= problems
        self.names = {path: name for path, name in self.names.items() if path not in problems}

    def clips(
        self, start: float | None, end: float | None, arrays: Mapping[str, Path]
    ) -> list[Clip]:
        """`arrays` has a folder for each further imported feature set."""
        further = {key: self._arrays(folder) for key, folder in arrays.items()}
        return [
            Clip(path, start, end, arrays={key: files[path] for key, files in further.items()})
            for path in self.names
        ]

    def _arrays(self, folder: Path) -> dict[Path, Path]:
        from vidcap.features.arrays import own_files  # It imports h5py.

        stems = {path: name.with_suffix("").as_posix() for path, name in self.names.items()}
        found = own_files([*stems.values()], folder)
        return {path: found.get(stem, folder / f"{stem}.npy") for path, stem in stems.items()}


def find(given: Iterable[Path], reads_videos: bool = True) -> Listing:
    """Each video once, however often it is named. Or each array, for a system that reads those."""
    listing, once = Listing(), dict[str, tuple[Path, Path]]()
    for path in given:
        found = Found([path], {})
        if not os.path.exists(path):
            found = Found([], {path: f"{path} does not exist. Check the path."})
        elif os.path.isdir(path):
            found = _inside(path, reads_videos)
            listing.folders.append(path)
        listing.problems |= found.unseen
        for file in found.files:
            name = file.relative_to(path) if file != path else Path(location(file)).name
            once[location(file)] = file, Path(name)
    listing.names = dict(once.values())
    return listing


def location(video: Path | str) -> str:
    """Where a video is, in words that hold from any working folder."""
    video = Path(video)
    if video.name in ("", ".."):
        return os.path.realpath(video)
    return os.path.join(os.path.realpath(video.parent), video.name)  # It may itself be a link.


def _inside(folder: Path, reads_videos: bool) -> Found:
    if reads_videos:
        found, why = find_videos(folder), "videos. Name a file whose extension is unusual."
    else:
        from vidcap.features.arrays import array_files

        try:
            found = Found(array_files(folder), {})
        except VidcapError as error:
            found = Found([], {folder: str(error)})
        why = "arrays. This bundle was trained on imported features, so it can't read videos."
    return found if found.files or found.unseen else Found([], {folder: f"{folder} holds no {why}"})
