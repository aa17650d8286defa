"""What vidcap has written into a folder of sidecars, and which videos got no file there."""

import json
import re
from pathlib import Path

from vidcap.files.digests import digest

LEDGER = ".vidcap-sidecars"
_NAME = re.compile(r'"(?:[^"\\]|\\.)+"')  # Whole, and not cut short by a kill.


class SidecarLedger:
    """A line has a digest of a file's name and text, then one of its video's content.

    Release 0.1 wrote only the first. A file that a video did not get has its name, in JSON, for
    the second. Of the lines with the same first digest, the last counts.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, file = folder, folder / LEDGER
        lines = file.read_text(errors="replace").splitlines() if file.is_file() else []
        self._said = {mark: rest for mark, _, rest in (line.partition(" ") for line in lines)}

    def owner(self, file: Path, text: str) -> str | None:
        """None unless vidcap wrote this text there."""
        return self._said.get(self._mark(file, text))

    def claim(self, file: Path, text: str, owner: str) -> None:
        self._add(file, text, owner)
        if self.owner(file, ""):
            self._add(file, "", "")

    def note_absence(self, file: Path) -> None:
        if not file.exists():
            self._add(file, "", json.dumps(str(file.relative_to(self._folder))))

    def absent(self) -> list[Path]:
        """The files of the videos that failed, or whose captions were all withheld."""
        names = [json.loads(each) for each in self._said.values() if _NAME.fullmatch(each)]
        return [self._folder / name for name in names if not (self._folder / name).exists()]

    def _add(self, file: Path, text: str, rest: str) -> None:
        if self._said.get(mark := self._mark(file, text)) != rest:
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / LEDGER).open("a") as ledger:
                ledger.write(f"\n{mark} {rest}")
            self._said[mark] = rest

    def _mark(self, file: Path, text: str) -> str:
        return digest([str(file.relative_to(self._folder)), text])
