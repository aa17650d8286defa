"""I3D as a backbone: one row for each window of frames."""

from pathlib import Path

import pooch
import torch
from torch import Tensor

from vidcap.config.features import I3dSettings
from vidcap.features.backbone import WindowBackbone
from vidcap.features.i3d import load_i3d
from vidcap.files.digests import digest
from vidcap.files.download import download, is_url

CROP = 224


class I3dBackbone(WindowBackbone):
    short_side = 256

    def __init__(self, settings: I3dSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.window, self.stride = settings.window, settings.stride
        self.batch_size = 1 if device.type == "cpu" else 4
        if is_url(settings.weights):
            path = download(settings.weights, pooch.os_cache("vidcap") / digest(settings.weights))
        else:
            path = Path(settings.weights).expanduser()
        self.model = load_i3d(path).to(device).to(memory_format=torch.channels_last_3d)

    def prepare(self, image: Tensor) -> Tensor:
        top, left = ((side - CROP) // 2 for side in image.shape[1:])
        # The centre; negative padding crops, and a sliver that is too thin gets black bars.
        return torch.nn.functional.pad(
            image, (-left, CROP + left - image.shape[2], -top, CROP + top - image.shape[1])
        )

    def embed(self, inputs: Tensor) -> Tensor:
        clips = inputs.transpose(1, 2).contiguous(memory_format=torch.channels_last_3d)
        features: Tensor = self.model(clips / 127.5 - 1)  # (N, 3, T, 224, 224) to (N, 1024)
        return features
