"""Digests of settings and of files' content."""

import errno
import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.files.formats import Format

DIGEST_LENGTH = 20
_MEMO = Format("digests", 1)


def digest(value: object) -> str:
    """Digest anything that JSON can hold. The order of a mapping's keys does not matter."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: str | Path) -> str:
    found = hashlib.sha256()
    with open(path, "rb", buffering=0) as handle:
        while block := handle.read(2**16):
            found.update(block)
    return found.hexdigest()[:DIGEST_LENGTH]


class ContentDigests:
    """Content digests, remembered in `memo` by size and time so that a file is read only once."""

    def __init__(self, memo: Path | None = None) -> None:
        self._memo = memo
        self._known: dict[str, list[str]] = {}
        self._changed = False
        if memo is not None:
            with suppress(VidcapError):  # A lost memo costs only time.
                self._known = _MEMO.read(memo)["files"]

    def of(self, path: Path) -> str:
        """Digest a file, or a folder with the names and content of all that it holds."""
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            files = [file for file in path.rglob("*") if file.is_file()]
            return digest({file.relative_to(path).as_posix(): self.of(file) for file in files})
        if not stat.S_ISREG(status.st_mode):  # Reading a pipe would never end.
            raise OSError(errno.EINVAL, "It is a pipe, a socket or a device, not a file", str(path))
        name = os.path.abspath(path)
        # ctime too, since tools such as `cp -p` can replace a file and keep its mtime.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if self._known.get(name, [None])[0] != stamp:
            self._known[name] = [stamp, file_digest(name)]
            self._changed = True
        return self._known[name][1]

    def remembered(self) -> dict[str, str]:
        """The digest that each file had when it was last read, by its absolute path."""
        return {name: content for name, (_, content) in self._known.items()}

    def save(self) -> None:
        if self._memo is not None and self._changed:
            _MEMO.write(self._memo, {"files": self._known})
            self._changed = False
