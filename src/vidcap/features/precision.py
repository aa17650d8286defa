"""The arithmetic that a backbone runs in."""

import logging

import torch
from torch import nn

from vidcap.config.features import Precision
from vidcap.errors import VidcapError
from vidcap.features import runtime
from vidcap.features.backbone import ImageBackbone
from vidcap.features.int8 import Int8Product, between_products

logger = logging.getLogger(__name__)


def has_units(precision: Precision, device: torch.device) -> bool:
    """Whether the device has instructions for it. Emulated, it is slower than float32."""
    if precision == "float32":
        return True
    if device.type == "cuda":
        return precision == "bfloat16" and torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu":
        return False
    if precision == "int8":
        return torch.cpu._is_avx2_supported()
    return torch.cpu._is_avx512_bf16_supported()


def fastest(device: torch.device, int8: bool = True) -> Precision:
    candidates: list[Precision] = ["int8", "bfloat16"] if int8 else ["bfloat16"]
    return next((each for each in candidates if has_units(each, device)), "float32")


def nearest(precision: Precision, device: torch.device) -> Precision:
    """Itself if the device has units for it, or else float32, which it stands in for."""
    return precision if has_units(precision, device) else "float32"


def activations(precision: str) -> torch.dtype:
    """The type of the numbers between layers."""
    return between_products() if precision == "int8" else getattr(torch, precision)


def in_int8(network: nn.Module) -> None:
    """Its frozen linear layers, on a CPU."""
    for layer in network.modules():
        if type(layer) is nn.Linear and not layer.weight.requires_grad:
            vars(layer)["forward"] = Int8Product.of(layer)
    if torch.cpu._is_vnni_supported() and runtime.is_installed():  # Without, its sums overflow.
        runtime.compile_int8(network)


def apply_precision(backbone: ImageBackbone, precision: Precision, device: torch.device) -> None:
    """Make the backbone as quick as it can be in that arithmetic. bfloat16 is also by autocast."""
    networks = [each for each in vars(backbone).values() if isinstance(each, nn.Module)]
    linear = any(type(each) is nn.Linear for network in networks for each in network.modules())
    compile = getattr(backbone, "compile_for_cpu", None)
    if device.type == "cpu" and precision == "int8" and linear:
        for network in networks:
            in_int8(network.requires_grad_(False))
        # A frame for each of OpenVINO's threads. With more, PyTorch's rounding leaves the cache.
        backbone.batch_size = max(2, torch.get_num_threads())
    elif precision == "int8":  # Convolutions need calibration, and even so lose too much.
        raise VidcapError(
            "`precision: int8` is for linear layers, such as a transformer's, on a CPU. Use auto, "
            "bfloat16 or float32."
        )
    elif device.type == "cpu" and compile and runtime.is_installed():
        compile(precision)
    if not has_units(precision, device):
        logger.warning("The %s has no units for %s, so it will be slow.", device, precision)
