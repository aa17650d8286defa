"""A backbone that brings on the fault in fault.json, once it has been given so many frames."""

import errno
import io
import json
import os
import signal
from pathlib import Path

from vidcap.features.backbone import ImageBackbone


class _Failing(io.FileIO):
    def read(self, size=-1):
        raise OSError(errno.EIO, os.strerror(errno.EIO))


def _open(path, *arguments, real=Path.open, **options):
    return _Failing(path) if path.suffix == ".mp4" else real(path, *arguments, **options)


class Faulty(ImageBackbone):
    frames = 0

    def prepare(self, image):
        self.frames += 1
        fault = json.loads(Path("fault.json").read_text())
        if fault.get("kill") == self.frames:
            os.kill(os.getpid(), signal.SIGKILL)
        if fault.get("read error") == self.frames:
            Path.open = _open
        return image[:2, :8, :8].float().mean((1, 2)) / 64 - 2

    def embed(self, inputs):
        return inputs
