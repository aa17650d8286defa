"""The processes of one data-parallel training, on one machine.

The first starts the others by running its own command again, so nothing need be pickled. Each
builds the same task from the same seed, and takes its turn of the batches.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from vidcap.errors import VidcapError
from vidcap.files.devices import GIVEN_GPU, claim_gpu
from vidcap.loop.run import Run

T = TypeVar("T")
_RANK, _STORE = "VIDCAP_RANK", "VIDCAP_STORE"


class ProcessLostError(VidcapError):
    def __init__(self) -> None:
        super().__init__(
            "One of the training's processes has ended; its own error, if any, is above. Run it "
            "again to resume."
        )


@dataclass(frozen=True)
class Processes:
    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        """The first alone validates and writes."""
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            with _noticing_loss():
                dist.all_gather_object(values, value)
        return values

    def sum_gradients(self, weights: Sequence[Tensor]) -> None:
        # A process may have had no batch in an epoch's last step.
        own = [torch.zeros_like(each) if each.grad is None else each.grad for each in weights]
        total = torch.cat([gradient.flatten() for gradient in own])
        with _noticing_loss():
            dist.all_reduce(total)
        for weight, part in zip(weights, total.split([w.numel() for w in weights]), strict=True):
            weight.grad = part.view_as(weight).to(weight.dtype)


@contextmanager
def joined(run: Run) -> Iterator[Processes]:
    """The run's processes. All but the first exit at the end of the block."""
    if run.processes == 1:
        yield Processes()
        return
    if run.device.type == "cuda" and (gpus := torch.cuda.device_count()) < run.processes:
        raise VidcapError(f"`gpus` is {run.processes}, but PyTorch sees {gpus} GPUs. Lower it.")
    for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        os.environ.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")
    rank = int(os.environ.get(_RANK, 0))
    with ExitStack() as stack:
        folder = Path(os.environ[_STORE] if rank else stack.enter_context(TemporaryDirectory()))
        if rank:
            (folder / str(rank)).touch()
        else:
            _start_others(run, folder, stack)
        dist.init_process_group(
            # Values go through gloo, which notices at once that a process has died.
            "cpu:gloo,cuda:nccl" if run.device.type == "cuda" else "gloo",
            (folder / "store").as_uri(),
            timedelta(days=1),  # The others wait while the first validates.
            run.processes,
            rank,
        )
        stack.callback(dist.destroy_process_group)
        yield Processes(rank, run.processes)
    if rank:
        raise SystemExit(0)


def _start_others(run: Run, folder: Path, stack: ExitStack) -> None:
    others, gpus = {}, [run.device.index]
    for rank in range(1, run.processes):
        environment = os.environ | {_RANK: str(rank), _STORE: str(folder)}
        if run.device.type == "cuda":  # Left to choose, two of them may take the same idle one.
            gpus.append(claim_gpu(but=gpus))
            environment[GIVEN_GPU] = str(gpus[-1])
        command = [sys.executable, *sys.orig_argv[1:]]
        others[rank] = stack.enter_context(subprocess.Popen(command, env=environment))
        stack.callback(others[rank].kill)
    for rank, process in others.items():
        while not (folder / str(rank)).exists():
            if process.poll() is not None:
                raise ProcessLostError
            time.sleep(0.1)


@contextmanager
def _noticing_loss() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ProcessLostError from error
