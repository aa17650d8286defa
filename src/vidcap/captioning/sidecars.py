"""A folder with a text or subtitle file for each video, among which people keep their own."""

import os
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from vidcap.captioning.find import location
from vidcap.errors import VidcapError
from vidcap.files.atomic import write_text
from vidcap.files.digests import ContentDigests
from vidcap.files.sidecar_ledger import SidecarLedger


class Sidecars:
    """A file is replaced only if vidcap wrote it, for that video, and has captions for it now.

    A video is known by its content: another card in the same slot has the same paths.
    """

    def __init__(
        self,
        folder: Path,
        suffix: str,
        names: Mapping[Path, Path],
        overwrite: bool = False,
        digests: ContentDigests | None = None,
    ) -> None:
        """`names` has each video's name below the folder that it was found in."""
        self._overwrite = overwrite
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
        self.ledger, self._digests = SidecarLedger(folder), digests or ContentDigests()

    def blocked(self) -> dict[Path, str]:
        """The videos whose files could not be written, each with the reason."""
        problem = cache(_unwritable)
        return {video: why for video, file in self.files.items() if (why := problem(file.parent))}

    def write(self, video: Path, text: str) -> str | None:
        """Returns a word for the user, if an existing file stays. Empty text gets no file."""
        file, owner = self.files[video], self._digests.of(video)
        old = file.read_bytes().decode(errors="replace") if file.is_file() else ""
        writer = self.ledger.owner(file, old) if old else None
        is_beside = Path(location(file)).parent == Path(location(video)).parent
        if writer == "" and (old == text or is_beside):  # Release 0.1 did not say whose it was.
            self.ledger.claim(file, old, writer := owner)
        if not text:
            self.ledger.note_absence(file)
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
            self.ledger.claim(file, text, owner)
            write_text(file, text)
        elif self._overwrite:
            file.unlink()
            self.ledger.note_absence(file)
        return None


def _unwritable(folder: Path) -> str | None:
    existing = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=existing, prefix=".").close()
    except OSError as error:
        return f"{existing} can't be written to ({error.strerror}). Allow it, or write elsewhere."
    return None
