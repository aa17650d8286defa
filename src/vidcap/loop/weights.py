"""Tensors on disk, as safetensors. The same tensors always give the same bytes."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.formats import Format, damaged

_WEIGHTS = Format("weights", 1)
_HEADER = "vidcap"  # All metadata is under one key, as safetensors writes several in any order.


def save_weights(path: Path, module: nn.Module | Mapping[str, Tensor]) -> None:
    write_tensors(path, _WEIGHTS, module.state_dict() if isinstance(module, nn.Module) else module)


def load_weights(path: Path) -> dict[str, Tensor]:
    """A state dict, on the CPU."""
    return read_tensors(path, _WEIGHTS)[0]


def changing(module: nn.Module) -> dict[str, Tensor]:
    """The state dict, less its frozen parameters."""
    return {
        name: tensor.detach()
        for name, tensor in module.state_dict(keep_vars=True).items()
        if tensor.requires_grad or not isinstance(tensor, nn.Parameter)
    }


def copied(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies on the CPU that share no memory, even where the originals are tied."""
    return {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }


def write_tensors(path: Path, format: Format, tensors: Mapping[str, Tensor], **facts: Any) -> None:
    tensors = copied(tensors)
    header = {**format.header, "crc32": _checksum(tensors), "facts": facts}
    # Python does the writing, so that a full disk raises an OSError.
    with atomic_path(path) as scratch:
        scratch.write_bytes(save(tensors, {_HEADER: json.dumps(header)}))


def read_tensors(path: Path, format: Format) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the facts that `write_tensors` was given."""
    if not path.is_file():
        raise VidcapError(f"{path} does not exist. Check the path, or build it first.")
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER, "{}"))
            format.check(path, header)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, ValueError) as error:
        raise damaged(path, error) from error
    if header.get("crc32") != _checksum(tensors):
        raise damaged(path, "its checksum is wrong")
    return tensors, header["facts"]


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum
