"""A folder with a text or subtitle file for each video, among which people keep their own."""

import os
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from vidcap.captioning.find import location
from vidcap.errors import VidcapError
from vidcap.files.atomic import write_text
from vidcap.files.digests import digest

LEDGER = ".vidcap-sidecars"  # A line for each file written: digests of it, and of its video's path.


class Sidecars:
    """A file is replaced only if vidcap wrote it, for that video, and has captions for it now."""

    def __init__(
        self, folder: Path, suffix: str, names: Mapping[Path, Path], overwrite: bool = False
    ) -> None:
        """`names` has each video's name below the folder that it was found in."""
        self._folder, self._overwrite = folder, overwrite
        self.files = {video: folder / name.with_suffix(suffix) for video, name in names.items()}
        owners: dict[Path, Path] = {}
        for video, file in self.files.items():
            if (other := owners.setdefault(file, video)) != video:
                raise VidcapError(
                    f"{other} and {video} would both get {file.relative_to(folder)}. "
                    "Caption them into different folders."
                )
        if problem := _unwritable(folder):
            raise VidcapError(problem)
        self._owners = _owners(folder)

    def blocked(self) -> dict[Path, str]:
        """The videos whose files could not be written, each with the reason."""
        problem = cache(_unwritable)
        return {video: why for video, file in self.files.items() if (why := problem(file.parent))}

    def write(self, video: Path, text: str) -> str | None:
        """Returns a word for the user, if an existing file stays. Empty text gets no file."""
        file, place = self.files[video], location(video)
        owner = digest(os.path.relpath(place, os.path.realpath(self._folder)))
        old = _text(file)
        writer = self._owners.get(_mark(self._folder, file, old))
        if writer == "" and (old == text or Path(location(file)).parent == Path(place).parent):
            writer = self._claim(file, old, owner)  # Release 0.1 did not say whose a file was.
        if old == text:
            return None
        if old.strip() and not self._overwrite:
            advice = "Add --overwrite, or delete it, for a new one."
            if writer is None:
                return f"{file} is kept, since someone wrote or edited it. {advice}"
            if not text:
                return f"{file} is kept, since all of the new captions are withheld."
            if writer != owner:
                raise VidcapError(
                    f"{video}: {file} is kept, since it may be another video's. {advice}"
                )
        if text:
            self._claim(file, text, owner)
            write_text(file, text)
        elif self._overwrite:
            file.unlink()
        return None

    def _claim(self, file: Path, text: str, owner: str) -> str:
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / LEDGER).open("a") as ledger:
            ledger.write(f"\n{_mark(self._folder, file, text)} {owner}")
        return owner


def is_ours(file: Path) -> bool:
    """Whether vidcap wrote it as it stands."""
    file = Path(os.path.abspath(file))
    return any(_mark(folder, file, _text(file)) in _owners(folder) for folder in file.parents)


def _owners(folder: Path) -> dict[str, str]:
    lines = _text(folder / LEDGER).splitlines()
    return {mark: owner for mark, _, owner in (line.partition(" ") for line in lines)}


def _mark(folder: Path, file: Path, text: str) -> str:
    return digest([str(file.relative_to(folder)), text])


def _text(file: Path) -> str:
    return file.read_bytes().decode(errors="replace") if file.is_file() else ""


def _unwritable(folder: Path) -> str | None:
    existing = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=existing, prefix=".").close()
    except OSError as error:
        return f"{existing} can't be written to ({error.strerror}). Allow it, or write elsewhere."
    return None
