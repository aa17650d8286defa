"""Any vision encoder of the transformers library, with its own image processor."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import MODEL_MAPPING, AutoConfig, AutoImageProcessor

from vidcap.config.features import TransformersSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone
from vidcap.features.checkpoints import read_checkpoint, refuse_mismatch
from vidcap.files.hub import loading, snapshot

_GIVEN = ("pixel_values", "pixel_attention_mask", "spatial_shapes")
_OF_VIDEO_MODELS = ("num_frames", "tubelet_size", "frames_per_clip")  # Keys of their configs.
_REMEDY = (
    "Name an image encoder such as SigLIP or DINOv2, or wrap this one in a backbone of your own: "
    "see docs/data.md."
)


class TransformersBackbone(ImageBackbone):
    def __init__(self, settings: TransformersSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.pooling = settings.pooling
        whole, self.processor = load_network(settings, "a transformers vision encoder", _of_frames)
        self.model = _encoder(whole).to(device).eval()
        for module in self.model.modules():
            if isinstance(module, torch.nn.MultiheadAttention) and module.batch_first:
                module.register_forward_pre_hook(_by_token)
        parameters = inspect.signature(self.model.forward).parameters
        self._is_naflex = "spatial_shapes" in parameters
        needed = {name for name, each in parameters.items() if each.default is each.empty}
        if others := needed - {*_GIVEN, "kwargs"}:
            raise VidcapError(
                f"{settings.model} needs `{min(others)}` beside the pixels. {_REMEDY}"
            )

    def prepare(self, image: Tensor) -> Tensor:
        batch = self.processor(image, return_tensors="pt", input_data_format="channels_first")
        pixels: Tensor = batch["pixel_values"][0]
        if self._is_naflex:  # Its patches, without the padding, in the frame's own shape.
            down, across = batch["spatial_shapes"][0].tolist()
            return pixels[: down * across].view(down, across, -1)
        return pixels

    def embed(self, inputs: Tensor) -> Tensor:
        output = self._naflex(inputs) if self._is_naflex else self.model(pixel_values=inputs)
        tokens: Tensor = output.last_hidden_state
        if tokens.ndim == 4:  # A convolutional network's map.
            tokens = tokens.flatten(2).mT  # (N, tokens, D)
        leading = self._leading_tokens(inputs, tokens.shape[1])
        mean = tokens[:, leading:].mean(1)  # (N, D)
        summary: Tensor | None = getattr(output, "pooler_output", None)
        if summary is None:
            summary = tokens[:, 0] if leading else mean
        parts = {"summary": [summary], "mean": [mean], "both": [summary, mean]}[self.pooling]
        return torch.cat([part.flatten(1) for part in parts], dim=1)

    def _naflex(self, patches: Tensor) -> Any:
        count, down, across, _ = patches.shape
        return self.model(
            pixel_values=patches.flatten(1, 2),
            pixel_attention_mask=patches.new_ones(count, down * across, dtype=torch.int32),
            spatial_shapes=torch.tensor([[down, across]] * count),
        )

    def _leading_tokens(self, inputs: Tensor, tokens: int) -> int:
        """How many class and register tokens come before the patches."""
        patch = getattr(self.model.config, "patch_size", None)
        if patch is None or self._is_naflex:
            return 0
        down, across = (patch, patch) if isinstance(patch, int) else patch[:2]
        return max(0, tokens - int((inputs.shape[-2] // down) * (inputs.shape[-1] // across)))


def _by_token(_: object, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """SigLIP's head transposes its inputs. Unless they are then in order, it takes ten times as
    long as the whole tower on a CPU in bfloat16."""
    laid = {id(each): each.transpose(0, 1).contiguous().transpose(0, 1) for each in inputs}
    return tuple(laid[id(each)] for each in inputs)


def load_network(
    settings: TransformersSettings, kind: str, check: Callable[[Any], None]
) -> tuple[Any, Any]:
    """The model and its image processor. `check` may refuse the model by its config."""
    folder = snapshot(settings.model, settings.revision).folder
    weights = None if settings.weights is None else Path(settings.weights).expanduser()
    needs = "It needs config.json, preprocessor_config.json and complete weights."
    with loading(settings.model, kind, needs):
        check(config := AutoConfig.from_pretrained(folder, trust_remote_code=False))
        if hasattr(config, "mask_ratio"):  # A masked autoencoder would hide patches at random.
            config.mask_ratio = 0.0
        model, report = MODEL_MAPPING[type(config)].from_pretrained(
            None if weights else folder,
            config=config,
            state_dict=read_checkpoint(weights) if weights else None,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
        missing = set(report["missing_keys"])
        if untrained := {name for name in missing if name.startswith("pooler.")}:
            model.pooler = None  # A classifier's checkpoint has none, so this one is random.
        misshapen = [name for name, *_ in report["mismatched_keys"]]
        network = type(model).__name__
        refuse_mismatch(
            weights or folder, network, missing=missing - untrained, misshapen=misshapen
        )
        if getattr(_encoder(model), "main_input_name", "pixel_values") != "pixel_values":
            raise VidcapError(f"{folder} holds a {network}, which reads no images. {_REMEDY}")
        return model, AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)


def _encoder(model: Any) -> Any:
    return getattr(model, "vision_model", model)  # CLIP and SigLIP have a text tower too.


def _of_frames(config: Any) -> None:
    if any(hasattr(getattr(config, "vision_config", config), key) for key in _OF_VIDEO_MODELS):
        raise VidcapError(
            f"{config.name_or_path} holds a {config.model_type} model, which reads whole clips, "
            f"and the `transformers` backbone gives it single frames. {_REMEDY}"
        )
