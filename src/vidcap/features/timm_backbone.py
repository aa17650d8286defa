"""Any timm model's pooled features, with the preprocessing that its weights carry."""

import logging
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from vidcap.config.features import Precision, PretrainedBackboneSettings
from vidcap.errors import VidcapError
from vidcap.features import runtime
from vidcap.features.backbone import ImageBackbone
from vidcap.features.checkpoints import load_strictly, read_checkpoint
from vidcap.features.pretrained import hub_model
from vidcap.files.hub import is_local, snapshot

logger = logging.getLogger(__name__)


class TimmBackbone(ImageBackbone):
    def __init__(self, settings: PretrainedBackboneSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        model = _pretrained(settings)
        data = timm.data.resolve_model_data_config(model)
        self._size = data["input_size"][1:]
        self._resize = timm.data.create_transform(**data, normalize=False)  # Stays uint8.
        network = nn.Sequential(_Normalize(data["mean"], data["std"]), model)
        network.eval().requires_grad_(False).to(device).to(memory_format=torch.channels_last)
        self.network: Callable[[Tensor], Tensor] = network

    def prepare(self, image: Tensor) -> Tensor:
        resized: Tensor = self._resize(image)
        return resized

    def embed(self, inputs: Tensor) -> Tensor:
        return self.network(inputs)

    def compile_for_cpu(self, precision: Precision) -> None:
        """Hand the network to OpenVINO, whose features are PyTorch's but for rounding."""
        assert isinstance(self.network, nn.Module)
        try:
            self.network = runtime.Compiled.traced(
                self.network, self._size, precision == "bfloat16"
            )
        except Exception as error:  # Its converter's errors share no base class.
            cause = str(error).strip().partition("\n")[0]
            logger.warning("OpenVINO can't compile this backbone, so PyTorch runs it: %s", cause)
        else:
            self.batch_size = 8 * torch.get_num_threads()
            logger.info("OpenVINO runs the backbone, in %s.", precision)


class _Normalize(nn.Module):
    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(mean).view(-1, 1, 1))
        self.std = nn.Buffer(255 * torch.tensor(std).view(-1, 1, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        pixels = pictures.contiguous(memory_format=torch.channels_last).float()
        return (pixels - self.mean) / self.std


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
