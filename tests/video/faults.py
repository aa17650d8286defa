"""Failures of the machine, for tests."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import vidcap

ROOT = Path(__file__).parents[2]


def python(code, *arguments, **options):
    """Start `code` in a process of its own."""
    paths = os.pathsep.join([str(ROOT), str(Path(vidcap.__file__).parents[1])])
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": paths},
        **{"stdout": subprocess.PIPE, "text": True, **options},
    )


def fill_disk(monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)


def flip_byte(path, position):
    data = bytearray(path.read_bytes())
    data[position] ^= 0xFF
    path.write_bytes(data)
