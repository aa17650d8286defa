"""X-CLIP (Ni et al. 2022), which attends across frames. A row lies in its text tower's space."""

from typing import Any

import torch
from torch import Tensor

from vidcap.config.features import XclipSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import WindowBackbone
from vidcap.features.transformers_backbone import load_network


class XclipBackbone(WindowBackbone):
    loops = False  # It was trained on frames that span their clip, however long.

    def __init__(self, settings: XclipSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        model, self.processor = load_network(settings, "X-CLIP", _is_xclip)
        self.model, config = model.to(device).eval(), model.config
        self.window = self.stride = config.vision_config.num_frames
        self.short_side = config.vision_config.image_size
        self.batch_size = 1 if device.type == "cpu" else 32

    def prepare(self, image: Tensor) -> Tensor:
        batch = self.processor([image], return_tensors="pt", input_data_format="channels_first")
        pixels: Tensor = batch["pixel_values"][0, 0]
        return pixels

    def embed(self, inputs: Tensor) -> Tensor:
        rows: Tensor = self.model.get_video_features(inputs).pooler_output
        return rows


def _is_xclip(config: Any) -> None:
    if config.model_type != "xclip":
        raise VidcapError(f"{config.name_or_path} is no X-CLIP. Try the backbone `transformers`.")
