"""Any timm model's pooled features, with the preprocessing that its weights carry."""

import copy
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers import BatchNormAct2d, Conv2dSame
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from vidcap.config.features import PretrainedBackboneSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone
from vidcap.features.checkpoints import load_strictly, read_checkpoint
from vidcap.features.pretrained import hub_model
from vidcap.files.hub import is_local, snapshot


class TimmBackbone(ImageBackbone):
    def __init__(self, settings: PretrainedBackboneSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        model = _pretrained(settings).eval().requires_grad_(False)
        data = timm.data.resolve_model_data_config(model)
        self._resize = timm.data.create_transform(**data, normalize=False)  # Stays uint8.
        self._mean = 255 * torch.tensor(data["mean"], device=device).view(-1, 1, 1)
        self._std = 255 * torch.tensor(data["std"], device=device).view(-1, 1, 1)
        model = fuse_batch_norm(model, data["input_size"])
        self.model = model.to(device).to(memory_format=torch.channels_last)

    def prepare(self, image: Tensor) -> Tensor:
        resized: Tensor = self._resize(image)
        return resized

    def embed(self, inputs: Tensor) -> Tensor:
        pixels = (inputs.contiguous(memory_format=torch.channels_last) - self._mean) / self._std
        features: Tensor = self.model(pixels)
        return features


def _pretrained(settings: PretrainedBackboneSettings) -> Any:
    """The model without its classifier. timm's own loader would let missing weights pass."""
    name = settings.model.removeprefix("timm/")
    weights = None if settings.weights is None else Path(settings.weights).expanduser()
    if origin := settings.model if is_local(settings.model) else hub_model(settings):
        folder = snapshot(origin, settings.revision).folder
        name = f"local-dir:{folder}"
        files = [*folder.glob("model.safetensors"), *folder.glob("pytorch_model.bin")]
        weights = weights or next(iter(files), None)
    if weights is None:
        raise VidcapError(f"{settings.model} has no model.safetensors. Set `weights` to its file.")
    try:
        model = timm.create_model(name, pretrained=False, num_classes=0)
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise VidcapError(
            f'timm can\'t build "{settings.model}" ({error}). Give a name from '
            "timm.list_pretrained(), or a folder with a timm model's config.json."
        ) from error

    state = read_checkpoint(weights)
    rename = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
    if rename and model.state_dict().keys() - state.keys():  # Perhaps in its authors' layout.
        with suppress(Exception):  # If not, the strict load says what is wrong.
            state = rename(dict(state), model)
    heads = model.pretrained_cfg.get("classifier") or ()
    heads = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    own = model.state_dict()
    state = {key: value for key, value in state.items() if key in own or not key.startswith(heads)}
    load_strictly(model, state, weights, settings.model)
    return model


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
