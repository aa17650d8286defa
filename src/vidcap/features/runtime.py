"""A network compiled for the CPU by OpenVINO, which the `openvino` extra installs."""

import logging
import os
import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor, nn

from vidcap.config.features import Precision

INSTALL = 'run `pip install ".[openvino]"` in vidcap\'s folder'
_CALIBRATION_PICTURES = 16


def is_installed() -> bool:
    return all(map(find_spec, ("openvino", "nncf")))


class Compiled:
    """Maps uint8 pictures, (N, 3, height, width), as `network` does.

    Each thread takes whole pictures, which is quicker than sharing every layer among them.
    """

    def __init__(self, network: nn.Module, size: tuple[int, int], precision: Precision) -> None:
        os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Or importing it reports to its makers.
        import openvino

        example = _dead_leaves(0, size)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # On fixing the shapes.
            model = openvino.convert_model(network, example_input=example, input=[example.shape])
        if precision == "int8":
            model = _calibrated(model, size)
        threads = torch.get_num_threads()
        options = {
            "NUM_STREAMS": threads,
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bfloat16" else "f32",
            "ENABLE_CPU_PINNING": False,  # Jobs side by side would all take the first core.
        }
        compiled = openvino.compile_model(model, "CPU", options)
        self._queue = openvino.AsyncInferQueue(compiled, threads)

    def __call__(self, pictures: Tensor) -> Tensor:
        rows: dict[int, Any] = {}
        self._queue.set_callback(
            lambda request, index: rows.update({index: request.get_output_tensor().data.copy()})
        )
        for index, picture in enumerate(pictures.split(1)):
            self._queue.start_async(picture.numpy(), index)
        self._queue.wait_all()
        return torch.from_numpy(np.concatenate([rows[index] for index in range(len(pictures))]))


def _calibrated(model: Any, size: tuple[int, int]) -> Any:
    """In 8 bits, by ranges from drawn pictures: features must not depend on their dataset."""
    import nncf

    nncf.set_log_level(logging.ERROR)
    # The first layers, which see the picture nearly whole, lose the most in rounding.
    stem = [
        layer.get_friendly_name()
        for layer in model.get_ops()
        if layer.get_type_name() == "Convolution" and layer.get_input_shape(0)[2] > size[0] / 3
    ]
    pictures = [_dead_leaves(seed, size).numpy() for seed in range(_CALIBRATION_PICTURES)]
    return nncf.quantize(
        model,
        nncf.Dataset(pictures),
        subset_size=len(pictures),
        ignored_scope=nncf.IgnoredScope(names=stem, types=["ReduceMean"], validate=False),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.DISABLE, disable_bias_correction=True
        ),
    )


def _dead_leaves(seed: int, size: tuple[int, int]) -> Tensor:
    """Overlapping shapes at every scale, whose statistics are near a photograph's."""
    rng = np.random.default_rng(seed)
    picture = Image.new("RGB", size[::-1], "gray")
    draw, smallest = ImageDraw.Draw(picture), rng.uniform(2, 12)
    for _ in range(int(20_000 / smallest**2)):
        centre = rng.uniform(0, picture.size)
        radii = smallest / np.sqrt(rng.uniform(0.002, 1)) * rng.uniform(0.3, 1.7, 2)
        colour = (rng.uniform(0, 255) + rng.normal(0, 35, 3)).clip(0, 255).astype(int)
        shape = draw.ellipse if rng.random() < 0.5 else draw.rectangle
        shape([*(centre - radii), *(centre + radii)], fill=tuple(colour.tolist()))
    pixels = np.array(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0, 2))))
    return torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous()
