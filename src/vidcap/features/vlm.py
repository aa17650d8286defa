"""A pretrained video-language model of the transformers library, and its tower as a backbone.

Frames go in as the images of one chat message, which every family can read.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import InterpolationMode, resize
from transformers import AttentionInterface, AutoConfig, AutoModelForImageTextToText, AutoProcessor
from transformers.activations import GELUTanh

from vidcap.config.features import VlmTowerSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone
from vidcap.features.checkpoints import refuse_mismatch
from vidcap.features.int8 import Int8Product
from vidcap.features.precision import fastest
from vidcap.files.hub import quiet_transformers, snapshot


class Family:
    """Sets a family's processor to give every frame the same number of tokens, with no tiles."""

    size: int  # Frames are scaled to a square with this side.
    least_frames = 1

    def __init__(self, config: Any, processor: Any, size: int) -> None:
        self.processor = processor
        self.attributes: dict[str, Any] = {}  # Of the processor,
        self.options: dict[str, Any] = {}  # and of each call to it.

    def process(self, frames: Sequence[Tensor], text: str) -> dict[str, Tensor]:
        """The model's inputs for one message, whose frames are (3, size, size) uint8."""
        frames = [*frames, *[frames[-1]] * (self.least_frames - len(frames))]
        content = [*({"type": "image"} for _ in frames), {"type": "text", "text": text}]
        message = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        return dict(
            self.processor(text=[message], images=[frames], return_tensors="pt", **self.options)
        )

    def positions(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        """Where each token of a processed message lies: (axes, tokens)."""
        return torch.arange(inputs["input_ids"].shape[1])[None]


class SmolVlm(Family):
    def __init__(self, config: Any, processor: Any, size: int) -> None:
        super().__init__(config, processor, size)
        step = config.vision_config.patch_size * config.scale_factor
        self.size = _nearest_multiple(size, step)
        self.attributes = {"image_seq_len": (self.size // step) ** 2}
        vars(processor).update(self.attributes)
        self.options = {
            "do_resize": False,
            "do_image_splitting": False,
            "max_image_size": {"longest_edge": self.size},
        }


class QwenVl(Family):
    def __init__(self, config: Any, processor: Any, size: int) -> None:
        super().__init__(config, processor, size)
        vision = config.vision_config
        self.size = _nearest_multiple(size, vision.patch_size * vision.spatial_merge_size)
        self.options = {"do_resize": False}

    def positions(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        positions: Tensor = model.base_model.get_rope_index(**inputs)[0]
        return positions[:, 0]  # In time, height and width.


class LlavaOnevision(Family):
    least_frames = 2  # It tiles an image that comes alone.

    def __init__(self, config: Any, processor: Any, size: int) -> None:
        super().__init__(config, processor, size)
        self.size = config.vision_config.image_size  # Its tower takes no other.


FAMILIES: dict[str, type[Family]] = {
    "smolvlm": SmolVlm,
    "qwen2_vl": QwenVl,
    "qwen2_5_vl": QwenVl,
    "llava_onevision": LlavaOnevision,
}


def load_vlm(settings: VlmTowerSettings) -> tuple[Any, Family]:
    """The frozen model, on the CPU. Its weights stay mapped from their file until `place`."""
    folder = snapshot(settings.model, settings.revision).folder
    try:
        with quiet_transformers():
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if config.model_type not in FAMILIES:
                raise VidcapError(
                    f'{settings.model} is a model of the type "{config.model_type}", which vidcap '
                    f"can't caption with. Name one of these types: {', '.join(FAMILIES)}."
                )
            processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            model, report = AutoModelForImageTextToText.from_pretrained(
                folder, dtype="auto", output_loading_info=True
            )
    except VidcapError:
        raise
    except Exception as error:  # transformers has no base class for its errors.
        cause = str(error).strip().partition("\n")[0]
        raise VidcapError(
            f"{settings.model} can't be loaded as a video-language model: {cause}\n"
            "It needs config.json, complete weights, and its processor's and tokenizer's files."
        ) from error
    refuse_mismatch(folder, type(model).__name__, missing=report["missing_keys"])
    if not processor.chat_template:
        raise VidcapError(f"{settings.model} has no chat template. Name its instruct version.")
    family = FAMILIES[config.model_type](config, processor, settings.size)
    return model.requires_grad_(False).eval(), family


def precision(settings: VlmTowerSettings, device: torch.device) -> str:
    """`auto` is the fastest that the device has units for."""
    if settings.precision == "int8" and device.type != "cpu":
        raise VidcapError("`precision: int8` is for CPUs. On a GPU, use bfloat16 or auto.")
    return fastest(device) if settings.precision == "auto" else settings.precision


def place(frozen: nn.Module, precision: str, device: torch.device) -> None:
    """Put a module's frozen weights on a device. Any trainable ones stay in float32."""
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    with torch.inference_mode(False):
        for module in frozen.modules():
            own = [each for each in module.parameters(recurse=False) if not each.requires_grad]
            if own and type(module) is nn.Linear:
                if precision == "int8":
                    vars(module)["forward"] = Int8Product.of(module)
                    continue
                vars(module).pop("forward", None)  # It may have run on the CPU before.
            for weight in own:
                weight.data = weight.data.to(device, dtype)
        frozen.to(device)  # Rotary frequencies keep their precision.


class VlmTower(ImageBackbone):
    """A frame's row is its visual tokens, as the language model reads them, end to end."""

    def __init__(self, settings: VlmTowerSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        model, self.family = load_vlm(settings)
        model.get_decoder().layers = None  # Most of the weights, and the tower needs none.
        self.model, chosen = model.base_model, precision(settings, device)
        place(self.model, chosen, device)
        self._dtype = torch.bfloat16 if chosen == "bfloat16" else torch.float32
        self.batch_size = 1 if device.type == "cpu" else 32
        for module in self.model.modules() if chosen == "int8" else ():
            if isinstance(module, GELUTanh):  # The exact one is faster, and int8 hides the change.
                module.act = nn.functional.gelu
        if device.type == "cpu" and chosen == "bfloat16":
            AttentionInterface.register("head_by_head", _head_by_head)
            model.set_attn_implementation({"vision_config": "head_by_head"})

    def prepare(self, image: Tensor) -> Tensor:
        square: Tensor = resize(image, [self.family.size] * 2, InterpolationMode.BICUBIC)
        return square

    def embed(self, inputs: Tensor) -> Tensor:
        processed = self.family.process(list(inputs.cpu()), "")
        pictures = {
            name: value.to(self.device)
            for name, value in processed.items()
            if name not in ("input_ids", "attention_mask", "mm_token_type_ids")
        }
        pictures["pixel_values"] = pictures["pixel_values"].to(self._dtype)
        tokens = torch.cat(list(self.model.get_image_features(**pictures).pooler_output))
        return tokens.reshape(max(len(inputs), self.family.least_frames), -1)[: len(inputs)]


def _head_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """Attention with no mask. On a CPU it takes 0.4 of the time of PyTorch's in bfloat16."""
    heads = zip(*(each.flatten(0, 1) for each in (query * scaling, key, value)), strict=True)
    mixed = torch.stack([(q @ k.mT).softmax(dim=1) @ v for q, k, v in heads])
    return mixed.view(query.shape).transpose(1, 2), None


def _nearest_multiple(size: int, step: int) -> int:
    return max(round(size / step), 1) * step
