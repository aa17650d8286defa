"""Writes that leave a file either complete or absent."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vidcap.errors import VidcapError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that replaces `path` if the block succeeds."""
    scratch = path.with_name(f".{short_name(path)}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        _flush(scratch)
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise VidcapError(f"{path}: the disk is full. Free some space and rerun.") from error
        raise
    finally:
        remove(scratch)


def short_name(path: Path) -> str:
    """Its name, or so much of it that a suffix still fits into a file system's 255 bytes."""
    return path.name if len(os.fsencode(path.name)) <= 220 else path.name[:50]


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        # The bytes of a file name that isn't UTF-8 become \udcXX, which JSON reads back.
        scratch.write_text(text, "utf-8", "backslashreplace", newline="")


def remove(path: Path) -> None:
    """Remove a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _flush(path: Path) -> None:
    # Without this, a power cut can keep the rename and lose the content.
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as handle:
                os.fsync(handle.fileno())
