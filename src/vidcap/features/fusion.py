"""Folding batch norm into the convolution before it, in a network of any shape."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from timm.layers import BatchNormAct2d, Conv2dSame
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


@torch.no_grad()
def fuse_batch_norm(model: nn.Module, input_size: Sequence[int]) -> nn.Module:
    """A faster copy of a model in eval mode, or the model itself if the copy would differ."""
    if not any(isinstance(module, nn.BatchNorm2d) for module in model.modules()):
        return model
    probe = torch.randn(1, *input_size, generator=torch.Generator().manual_seed(0))
    fused = copy.deepcopy(model)
    expected, pairs = _trace(fused, probe)
    for name, conv in pairs.items():
        norm: Any = fused.get_submodule(name)
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
        fused.set_submodule(name, getattr(norm, "act", nn.Identity()))
    # A convolution's output may have had a second reader, such as a skip connection.
    return fused if (fused(probe) - expected).norm() <= 1e-4 * expected.norm() else model


def _trace(model: nn.Module, probe: Tensor) -> tuple[Tensor, dict[str, nn.Conv2d]]:
    """The model's output, and the convolution that directly feeds each batch norm, by name."""
    names = {module: name for name, module in model.named_modules()}
    pairs: dict[str, nn.Conv2d] = {}
    last: list[Any] = [None, None]  # The latest convolution, and its output.

    def watch(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            last[:] = module, output
        elif inputs[0] is last[1]:
            pairs[names[module]] = last[0]

    plain = (nn.Conv2d, Conv2dSame, nn.BatchNorm2d, BatchNormAct2d)  # Subclasses may do more.
    hooks = [module.register_forward_hook(watch) for module in names if type(module) in plain]
    output = model(probe)
    for hook in hooks:
        hook.remove()
    return output, pairs
