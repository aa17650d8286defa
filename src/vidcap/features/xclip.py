"""X-CLIP (Ni et al. 2022), which attends across frames. A row lies in its text tower's space."""

from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, XCLIPModel

from vidcap.config.features import XclipSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import WindowBackbone
from vidcap.features.checkpoints import read_checkpoint, refuse_mismatch
from vidcap.files.hub import loading, snapshot


class XclipBackbone(WindowBackbone):
    loops = False  # It was trained on frames that span their clip, however long.

    def __init__(self, settings: XclipSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        folder = snapshot(settings.model, settings.revision).folder
        weights = None if settings.weights is None else Path(settings.weights).expanduser()
        needs = "It needs config.json, preprocessor_config.json and complete weights."
        with loading(settings.model, "X-CLIP", needs):
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if config.model_type != "xclip":
                raise VidcapError(
                    f"{settings.model} is no X-CLIP. Try the backbone `transformers`."
                )
            model, report = XCLIPModel.from_pretrained(
                None if weights else folder,
                config=config,
                state_dict=read_checkpoint(weights) if weights else None,
                dtype=torch.float32,
                output_loading_info=True,
            )
            self.processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        refuse_mismatch(weights or folder, "X-CLIP", missing=report["missing_keys"])
        self.model = model.to(device).eval()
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
