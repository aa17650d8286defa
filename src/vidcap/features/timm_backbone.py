"""Any timm model's pooled features, with the preprocessing that its weights carry."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor

from vidcap.config.features import PretrainedBackboneSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone
from vidcap.features.checkpoints import load_strictly, read_checkpoint
from vidcap.features.fusion import fuse_batch_norm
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
