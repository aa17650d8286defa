"""What the loop does differently on a GPU and on a CPU."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from vidcap.files.devices import trains_in_bfloat16

Plan = TypeVar("Plan")
Batch = TypeVar("Batch")


@contextmanager
def mixed_precision(model: nn.Module, device: torch.device) -> Iterator[None]:
    """bfloat16 on a GPU that has it. Its range is float32's, so the loss needs no scaling.

    Recurrent layers stay in float32: under any autocast cuDNN runs them in float16, in which
    small gradients vanish.
    """
    if not trains_in_bfloat16(device):
        yield
        return

    def enter(_: nn.Module, args: Any, kwargs: Any) -> Any:
        torch.set_autocast_enabled(device.type, False)
        return tree_map_only(Tensor, _in_float32, (args, kwargs))

    def leave(*_: object) -> None:
        torch.set_autocast_enabled(device.type, True)

    with torch.autocast(device.type, torch.bfloat16), ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.RNNBase):
                hooks.enter_context(layer.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(layer.register_forward_hook(leave))
        yield


def _in_float32(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor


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
