"""A video's bytes. Python reads them, since FFmpeg can't tell a disk's errors from damage."""

from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

from vidcap.video.source import BadVideoError

MAX_BYTES = 100 * 10**9


def open_file(path: Path) -> BinaryIO:
    if not path.exists():
        raise BadVideoError(path, "the file is missing", may_pass=True)
    if not path.is_file():
        raise BadVideoError(path, "it is a pipe, a socket or a device, and not a file")
    size = path.stat().st_size
    if size == 0:
        raise BadVideoError(path, "the file is empty")
    if size > MAX_BYTES:
        raise BadVideoError(path, f"it is larger than the limit of {MAX_BYTES // 10**9} GB")
    return path.absolute().open("rb", buffering=0)


def version(path: Path) -> object:
    """What changes when a file is replaced or written to."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns


class WatchedFile:
    """A file for PyAV that seems to end at its first error, which `check` then raises.

    PyAV would print a traceback for each of FFmpeg's retries, and would swallow Ctrl-C.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._errors: list[BaseException] = []
        next(reads := _reads(file, self._errors))
        self.name, self.seek, self.tell, self.read = file.name, file.seek, file.tell, reads.send

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]


def _reads(file: BinaryIO, errors: list[BaseException]) -> Generator[bytes, int]:
    """A function could be interrupted before its `try`. A generator resumes inside it."""
    try:
        size = yield b""
        while True:
            size = yield file.read(size)
    except (OSError, KeyboardInterrupt, SystemExit) as error:
        errors.append(error)
    while True:
        yield b""
