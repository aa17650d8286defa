"""A network compiled for the CPU by OpenVINO, which the `openvino` extra installs."""

import os
import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vidcap.config.features import Precision


def is_installed() -> bool:
    return find_spec("openvino") is not None


class Compiled:
    """Maps uint8 pictures, (N, 3, height, width), as `network` does.

    Each thread takes whole pictures, which is quicker than sharing every layer among them.
    """

    def __init__(self, network: nn.Module, size: tuple[int, int], precision: Precision) -> None:
        os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Or importing it reports to its makers.
        import openvino

        example = torch.zeros(1, 3, *size, dtype=torch.uint8)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # On fixing the shapes.
            model = openvino.convert_model(network, example_input=example, input=[example.shape])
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
