"""A pretrained video-language model of the transformers library, and its tower as a backbone.

Every model is fed by its own processor and chat template. For one on the fast path, a frame's row
of features is its visual tokens. On the plain path it is the frame itself.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.transforms.v2.functional import InterpolationMode, resize
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AttentionInterface,
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
)
from transformers.activations import GELUTanh
from transformers.video_utils import VideoMetadata

from vidcap.config.features import VlmTowerSettings
from vidcap.errors import VidcapError
from vidcap.features.backbone import ImageBackbone
from vidcap.features.checkpoints import refuse_mismatch
from vidcap.features.precision import activations, fastest, in_int8
from vidcap.files.hub import loading, quiet_transformers, snapshot

logger = logging.getLogger(__name__)
TICK = 1 / 3  # Seconds between the frames that are chosen from, at the usual rate.
_BYTES = torch.tensor([2**16, 2**8, 1])[:, None, None]  # A float32 holds 24 bits exactly.


class Family:
    """Any model, on the plain path. A subclass is for one that has the fast path."""

    is_fast = False

    def __init__(self, config: Any, processor: Any, settings: VlmTowerSettings) -> None:
        self.processor, self.size, self.timed = processor, settings.size, settings.input == "video"
        video = getattr(processor, "video_processor", None)
        self.as_video = self.timed and video is not None
        self.least_frames = getattr(video, "temporal_patch_size", 1) if self.as_video else 1
        self.attributes: dict[str, Any] = {}  # Of the processor,
        self.options: dict[str, Any] = {}  # and of each call to it.
        if self.as_video:
            self.options["do_sample_frames"] = False
        elif hasattr(processor.image_processor, "do_image_splitting"):
            self.options["do_image_splitting"] = False  # Tiles are for a single picture.
        thinks = "enable_thinking" in str(processor.chat_template)  # That would use up a caption.
        self.template_options = {"enable_thinking": False} if thinks else {}

    @cached_property
    def blank(self) -> Tensor:
        """A frame for a prompt on the fast path, whose tokens don't depend on what it shows."""
        return torch.zeros(3, self.size, self.size, dtype=torch.uint8)

    def render(self, messages: list[dict[str, Any]], **options: Any) -> str:
        return str(self.processor.apply_chat_template(messages, **options, **self.template_options))

    def process(
        self, frames: Sequence[Tensor], text: str, times: Sequence[float] = ()
    ) -> dict[str, Any]:
        """The model's inputs for one message. A frame is (3, height, width) uint8."""
        lacking = self.least_frames - len(frames)
        frames, times = [*frames, *[*frames[-1:]] * lacking], [*times, *[*times[-1:]] * lacking]
        content: list[dict[str, Any]] = []
        if self.as_video:
            content.append({"type": "video"})
            pictures = {"videos": [torch.stack(frames)], "video_metadata": [_metadata(times)]}
        else:
            pictures = {"images": [frames]}
            for number in range(len(frames)):
                if self.timed:
                    content.append({"type": "text", "text": f"At {times[number]:.1f} s:"})
                content.append({"type": "image"})
        message = {"role": "user", "content": [*content, {"type": "text", "text": text}]}
        rendered = self.render([message], add_generation_prompt=True)
        first = self.processor.tokenizer.bos_token
        options = self.options | {"add_special_tokens": not (first and rendered.startswith(first))}
        if frames[0] is self.blank and self.as_video:
            options["do_resize"] = False  # Or even these would go by way of 2,048 px.
        with quiet_transformers():
            return dict(self.processor(text=[rendered], return_tensors="pt", **pictures, **options))

    def positions(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        """Where each token of a processed message lies: (axes, tokens)."""
        return torch.arange(inputs["input_ids"].shape[1])[None]


class SmolVlm(Family):
    is_fast = True

    def __init__(self, config: Any, processor: Any, settings: VlmTowerSettings) -> None:
        super().__init__(config, processor, settings)
        step = config.vision_config.patch_size * config.scale_factor
        self.size = _nearest_multiple(settings.size, step)
        square = {"max_image_size": {"longest_edge": self.size}}
        self.attributes = {"image_seq_len": (self.size // step) ** 2}
        vars(processor).update(self.attributes)
        vars(processor.video_processor).update(square)  # It ignores this as an option.
        self.attributes |= square if self.timed else {}
        self.options |= {} if self.timed else {"do_resize": False, **square}


class QwenVl(Family):
    is_fast = True

    def __init__(self, config: Any, processor: Any, settings: VlmTowerSettings) -> None:
        super().__init__(config, processor, settings)
        vision = config.vision_config
        self.size = _nearest_multiple(settings.size, vision.patch_size * vision.spatial_merge_size)
        self.options = {"do_resize": False}

    def positions(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        positions: Tensor = model.base_model.get_rope_index(**inputs)[0]
        return positions[:, 0]  # In time, height and width.


class LlavaOnevision(Family):
    is_fast = True

    def __init__(self, config: Any, processor: Any, settings: VlmTowerSettings) -> None:
        super().__init__(config, processor, settings)
        self.size = config.vision_config.image_size  # Its tower takes no other.
        self.least_frames = 2  # It tiles an image that comes alone.


# The fast path needs each frame to have as many tokens as the next, whatever its neighbours.
FAST: dict[str, dict[str, type[Family]]] = {
    "video": {"smolvlm": SmolVlm},
    "images": {
        "smolvlm": SmolVlm,
        "qwen2_vl": QwenVl,
        "qwen2_5_vl": QwenVl,
        "llava_onevision": LlavaOnevision,
    },
}


def load_family(settings: VlmTowerSettings) -> Family:
    with _loading(settings) as folder:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        kind, fast = f'{settings.model} is of the type "{config.model_type}"', FAST[settings.input]
        if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING or config.is_encoder_decoder:
            raise VidcapError(f"{kind}, which is no chat model that sees. Name another model.")
        if settings.input == "images" and config.model_type not in fast:
            raise VidcapError(
                f"{kind}, and `input: images` is only for {', '.join(fast)}. Write `input: video`."
            )
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        if not processor.chat_template:
            raise VidcapError(f"{settings.model} has no chat template. Name its instruct version.")
        return fast.get(config.model_type, Family)(config, processor, settings)


def load_vlm(settings: VlmTowerSettings) -> tuple[Any, Family]:
    """The frozen model, on the CPU. Its weights stay mapped from their file until `place`."""
    family = load_family(settings)
    return _load_weights(settings), family


def precision(settings: VlmTowerSettings, device: torch.device, int8: bool = True) -> str:
    """`auto` is the fastest that the device has units for."""
    if settings.precision == "int8" and device.type != "cpu":
        raise VidcapError("`precision: int8` is for CPUs. On a GPU, use bfloat16 or auto.")
    if settings.precision == "int8" and not int8:
        logger.warning("The plain path has no int8, so %s runs in float32.", settings.model)
        return "float32"
    return fastest(device, int8) if settings.precision == "auto" else settings.precision


def place(frozen: nn.Module, precision: str, device: torch.device) -> None:
    """Put a module's frozen weights on a device. Any trainable ones stay in float32."""
    dtype = activations(precision)
    with torch.inference_mode(False):
        for module in frozen.modules():
            if type(module) is nn.Linear:
                vars(module).pop("forward", None)  # It may have run in int8 before.
                if precision == "int8":
                    continue
            for weight in module.parameters(recurse=False):
                if not weight.requires_grad:
                    weight.data = weight.data.to(device, dtype)
        frozen.to(device)  # Rotary frequencies keep their precision.
        if precision == "int8":
            in_int8(frozen)


class VlmTower(ImageBackbone):
    """A frame's row is its visual tokens, as the language model reads them, end to end.

    On the plain path the model's own forward pass runs its tower, so the row is `packed` pixels.
    """

    def __init__(self, settings: VlmTowerSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.family = load_family(settings)
        if not self.family.is_fast:
            return
        model = _load_weights(settings)
        model.get_decoder().layers = None  # Most of the weights, and the tower needs none.
        self.model, chosen = model.base_model, precision(settings, device)
        place(self.model, chosen, device)
        self._dtype = activations(chosen)
        self.batch_size = torch.get_num_threads() if device.type == "cpu" else 32
        if chosen == "int8":
            for module in self.model.modules():
                if isinstance(module, GELUTanh):  # The exact one is faster, and int8 hides it.
                    module.act = nn.functional.gelu
        if device.type == "cpu" and self._dtype == torch.bfloat16:
            AttentionInterface.register("head_by_head", _head_by_head)
            model.set_attn_implementation({"vision_config": "head_by_head"})

    def prepare(self, image: Tensor) -> Tensor:
        family = self.family
        if not family.is_fast:
            return packed(image, family.size)
        if family.as_video:
            pixels: Tensor = family.process([image], "", [0])["pixel_values"][0, 0]
        else:
            pixels = resize(image, [family.size] * 2, InterpolationMode.BICUBIC)
        return pixels

    def embed(self, inputs: Tensor) -> Tensor:
        if not self.family.is_fast:
            return inputs
        if self.family.as_video:
            processed = {"pixel_values": inputs[None]}
        else:
            processed = self.family.process(list(inputs.cpu()), "")
        pictures = {
            name: value.to(self.device)
            for name, value in processed.items()
            if name not in ("input_ids", "attention_mask", "mm_token_type_ids")
        }
        pictures["pixel_values"] = pictures["pixel_values"].to(self._dtype)
        tokens = torch.cat(list(self.model.get_image_features(**pictures).pooler_output))
        return tokens.reshape(max(len(inputs), self.family.least_frames), -1)[: len(inputs)]


def packed(image: Tensor, size: int) -> Tensor:
    """A frame as a row: its height and width, and a number a pixel, of which there are at most
    `size` squared."""
    if (scale := size / math.sqrt(image[0].numel())) < 1:
        sides = [max(int(side * scale), 1) for side in image.shape[1:]]
        image = resize(image, sides, InterpolationMode.BICUBIC)
    row = torch.cat([torch.tensor(image.shape[1:]), (image * _BYTES).sum(dim=0).flatten()])
    return nn.functional.pad(row.float(), (0, 2 + size**2 - len(row)))


def unpacked(row: Tensor) -> Tensor:
    height, width = row[:2].int().tolist()
    pixels = row[2 : 2 + height * width].cpu().long().view(height, width)
    return (pixels // _BYTES % 256).byte()


def _metadata(times: Sequence[float]) -> Any:
    """Features keep no duration. But frames are the middles of equal parts, or the first ones."""
    length = round(1000 * (times[0] + times[-1] + TICK))
    indices = [round(1000 * time) for time in times]
    return VideoMetadata(length, fps=1000, duration=length / 1000, frames_indices=indices)


def _load_weights(settings: VlmTowerSettings) -> Any:
    with _loading(settings) as folder:
        model, report = AutoModelForImageTextToText.from_pretrained(
            folder, dtype="auto", output_loading_info=True, trust_remote_code=False
        )
    refuse_mismatch(folder, type(model).__name__, missing=report["missing_keys"])
    return model.requires_grad_(False).eval()


@contextmanager
def _loading(settings: VlmTowerSettings) -> Iterator[Path]:
    folder = snapshot(settings.model, settings.revision).folder
    needs = "It needs config.json, complete weights, and its processor's and tokenizer's files."
    with loading(settings.model, "a video-language model", needs):
        yield folder


def _head_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """Attention with no mask. On a CPU it takes 0.4 of the time of PyTorch's in bfloat16."""
    heads = zip(*(each.flatten(0, 1) for each in (query * scaling, key, value)), strict=True)
    mixed = torch.stack([(q @ k.mT).softmax(dim=1) @ v for q, k, v in heads])
    return mixed.view(query.shape).transpose(1, 2), None


def _nearest_multiple(size: int, step: int) -> int:
    return max(round(size / step), 1) * step
