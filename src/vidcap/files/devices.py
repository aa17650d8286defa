"""Choosing a device. Jobs on one machine share out its GPUs by holding lock files."""

import fcntl
import itertools
import logging
import os
import platform
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from vidcap.errors import VidcapError

if TYPE_CHECKING:
    import torch

logger = logging.getLogger(__name__)
GIVEN_GPU = "VIDCAP_GPU"  # The index of a GPU that this process's parent has claimed for it.
_GPU_FILES = Path("/dev")  # They are there even when PyTorch cannot use the driver.
_WHEEL = (
    "Check that `nvidia-smi` works. For a V100, a P100 or a driver older than 580, run `pip "
    "install --force-reinstall 'torch<2.15' torchvision --index-url "
    "https://download.pytorch.org/whl/cu126`. Or set the device to cpu."
)

chosen: dict[str, dict[str, str]] = {}  # The devices that this process has used, for its record.
_held: list[TextIO] = []  # The system releases these when the process ends, however it ends.


@cache
def choose_device(name: str = "auto") -> "torch.device":
    """`auto` is the least busy GPU if one works, else the CPU. Other names are PyTorch's."""
    import torch

    if name == "auto":
        return _automatic()
    try:
        device = torch.device(name)
    except RuntimeError:
        raise VidcapError(f'There is no device "{name}". Use auto, cpu, cuda or cuda:N.') from None
    if device.type == "cuda":
        device = _gpu(device)
    if device.type != "cpu":
        _try(device)
    precision = "bfloat16" if trains_in_bfloat16(device) else "float32"
    model = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    chosen[str(device)] = {"name": model, "training_precision": precision}
    if device.type != "cpu":
        logger.info("Running on %s (%s); training is in %s.", device, model, precision)
    return device


def trains_in_bfloat16(device: "torch.device") -> bool:
    import torch

    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def enough_memory(remedy: str) -> Iterator[None]:
    """Turn a full GPU into an error that says what to do."""
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        cause = ". ".join(str(error).split(". ")[1:3])  # What was asked for, and what was free.
        raise VidcapError(f"The GPU is out of memory ({cause}). {remedy}") from error


def _automatic() -> "torch.device":
    import torch

    granted = "SLURM_JOB_GPUS" in os.environ or "SLURM_STEP_GPUS" in os.environ
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles")
    if (
        granted
        or torch.cuda.is_available()
        or (any(_GPU_FILES.glob("nvidia[0-9]*")) and not hidden)
    ):
        try:
            return choose_device("cuda")
        except VidcapError as error:
            if granted:
                raise VidcapError(f"SLURM gave this job a GPU. {error}") from error
            logger.warning("Running on the CPU. %s", error)
    return choose_device("cpu")


def _gpu(device: "torch.device") -> "torch.device":
    import torch

    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:  # A build without CUDA raises the first.
        raise _unusable(device, error) from error
    count = torch.cuda.device_count()
    if (device.index or 0) >= count:
        raise VidcapError(
            f'The device is "{device}", but PyTorch sees {count} GPUs. Use auto or cpu.'
        )
    if device.index is None:
        device = torch.device("cuda", int(os.environ.get(GIVEN_GPU) or claim_gpu()))
    torch.cuda.set_device(device)
    return device


def _try(device: "torch.device") -> None:
    """A wheel that has no kernels for a GPU still lists it."""
    import torch

    try:
        with enough_memory("Wait for the programs that fill it, or choose another GPU."):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).sum().item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise _unusable(device, error) from error


def _unusable(device: "torch.device", error: Exception) -> VidcapError:
    import torch

    cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    remedy = _WHEEL if device.type == "cuda" else "Use auto, cpu, cuda or cuda:N."
    return VidcapError(f"PyTorch {torch.__version__} cannot use {device}: {cause}. {remedy}")


def claim_gpu(but: Collection[int] = ()) -> int:
    import torch

    indexes = range(torch.cuda.device_count())
    gpus = [str(torch.cuda.get_device_properties(index).uuid) for index in indexes]
    return claim(gpus, Path(tempfile.gettempdir()) / f"vidcap-gpus-{os.getuid()}", but)


def claim(gpus: list[str], locks: Path, but: Collection[int] = ()) -> int:
    """The index of a GPU that the fewest running jobs have claimed, `but` those indexes."""
    locks.mkdir(mode=0o700, exist_ok=True)
    for sharers in itertools.count():
        for index in (index for index in range(len(gpus)) if index not in but):
            lock = (locks / f"{gpus[index]}.{sharers}").open("w")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.close()
            else:
                _held.append(lock)
                return index
    raise AssertionError("unreachable")
