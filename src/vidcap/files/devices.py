"""Choosing a device. Jobs on one machine share out its GPUs by holding lock files."""

import fcntl
import itertools
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from vidcap.errors import VidcapError

if TYPE_CHECKING:
    import torch

_held: list[TextIO] = []  # The system releases these when the process ends, however it ends.


@cache
def choose_device(name: str = "auto") -> "torch.device":
    """`auto` is the least busy GPU if there is one, else the CPU. Other names are PyTorch's."""
    import torch

    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        raise VidcapError(f'There is no device "{name}". Use auto, cpu, cuda or cuda:N.') from None
    if device.type != "cuda":
        return device
    count = torch.cuda.device_count()
    if (device.index or 0) >= count:
        raise VidcapError(
            f'The device is "{name}", but PyTorch sees {count} GPUs. Use auto or cpu.'
        )
    if device.index is None:
        gpus = [str(torch.cuda.get_device_properties(index).uuid) for index in range(count)]
        locks = Path(tempfile.gettempdir()) / f"vidcap-gpus-{os.getuid()}"
        device = torch.device("cuda", claim(gpus, locks))
    torch.cuda.set_device(device)
    return device


def claim(gpus: list[str], locks: Path) -> int:
    """The index of a GPU that the fewest running jobs have claimed."""
    locks.mkdir(mode=0o700, exist_ok=True)
    for sharers in itertools.count():
        for index, gpu in enumerate(gpus):
            lock = (locks / f"{gpu}.{sharers}").open("w")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.close()
            else:
                _held.append(lock)
                return index
    raise AssertionError("unreachable")
