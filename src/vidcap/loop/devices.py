"""What the loop does differently on a GPU and on a CPU."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import torch

Plan = TypeVar("Plan")
Batch = TypeVar("Batch")


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """bfloat16 on a GPU that has it. Its range is float32's, so the loss needs no scaling."""
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.autocast("cuda", torch.bfloat16)
    return nullcontext()


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Adam's moments for a rare word decay into denormal numbers, on which many CPUs are slow."""
    before = sys.float_info.min / 2 == 0  # PyTorch can set the mode, but not read it.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)


def prefetched(
    load: Callable[[Plan], Batch], plans: Sequence[Plan], ahead: int
) -> Generator[Batch, None, None]:
    """Load the plans in order, with a thread that keeps `ahead` of them ready."""
    if not ahead:
        yield from map(load, plans)
        return
    with ThreadPoolExecutor(1) as thread:
        pending: deque[Future[Batch]] = deque()
        for plan in plans:
            pending.append(thread.submit(load, plan))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
