"""Other people's weights files, read without running their code and loaded without gaps."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from vidcap.errors import VidcapError


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """The tensors of a safetensors or PyTorch file, without training's usual wrappers."""
    if not path.is_file():
        raise VidcapError(f"{path} is not a file. Set `weights` to the backbone's checkpoint.")
    state: Any
    try:
        with path.open("rb") as handle:
            is_safetensors = handle.read(9).endswith(b"{")  # A length, then a JSON header.
        if is_safetensors:
            state = safetensors.torch.load_file(path)
        else:
            state = torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # The two readers raise many classes, with no common base.
        raise VidcapError(
            f"{path} can't be read as weights ({type(error).__name__}). Give a complete "
            "safetensors file, or a PyTorch file that holds only tensors."
        ) from error
    for wrapper in ("state_dict", "model"):
        if isinstance(state, Mapping) and isinstance(state.get(wrapper), Mapping):
            state = state[wrapper]
    if not isinstance(state, Mapping) or not all(isinstance(v, Tensor) for v in state.values()):
        raise VidcapError(f"{path} does not hold tensors by name. Save the model's state_dict().")
    return {str(name).removeprefix("module."): tensor for name, tensor in state.items()}


def load_strictly(model: nn.Module, state: Mapping[str, Tensor], path: Path, network: str) -> None:
    own = model.state_dict()
    counters = {name for name in (*own, *state) if name.endswith("num_batches_tracked")}
    refuse_mismatch(
        path,
        network,
        missing=own.keys() - state.keys() - counters,
        unknown=state.keys() - own.keys() - counters,
        misshapen=[n for n in own if n in state and own[n].shape != state[n].shape],
    )
    model.load_state_dict({name: state.get(name, own[name]) for name in own})


def refuse_mismatch(path: Path, network: str, **faults: Collection[str]) -> None:
    found = [
        f"{len(names)} {kind}, such as {min(names)}" for kind, names in faults.items() if names
    ]
    if found:
        raise VidcapError(
            f"{path} does not hold the weights of {network} (tensors: {'; '.join(found)}). "
            "Give that network's checkpoint, or name the network that this one belongs to."
        )
