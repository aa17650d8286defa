"""Networks compiled for the CPU by OpenVINO, which the `openvino` extra installs."""

import os
import warnings
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from vidcap.features.int8 import BLOCK, between_products, quantised_weight, rotation

_SIGLIP_ENCODERS = ("SiglipEncoder", "Siglip2Encoder", "SmolVLMEncoder")


def is_installed() -> bool:
    return find_spec("openvino") is not None


def _openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Or importing it reports to its makers.
    import openvino

    return openvino


class Compiled:
    """Each thread takes whole inputs, which is quicker than sharing every layer among them."""

    def __init__(self, graph: Any, bfloat16: bool) -> None:
        openvino, threads = _openvino(), torch.get_num_threads()
        options = {
            "NUM_STREAMS": threads,
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
            "ENABLE_CPU_PINNING": False,  # Jobs side by side would all take the first core.
        }
        self._queue = openvino.AsyncInferQueue(
            openvino.compile_model(graph, "CPU", options), threads
        )

    @classmethod
    def traced(cls, network: nn.Module, size: tuple[int, int], bfloat16: bool) -> Self:
        """Maps uint8 pictures, (N, 3, height, width), as `network` does."""
        openvino, example = _openvino(), torch.zeros(1, 3, *size, dtype=torch.uint8)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # On fixing the shapes.
            graph = openvino.convert_model(network, example_input=example, input=[example.shape])
        return cls(graph, bfloat16)

    def __call__(self, inputs: Tensor) -> Tensor:
        rows: dict[int, Any] = {}
        self._queue.set_callback(
            lambda request, index: rows.update({index: request.get_output_tensor().data.copy()})
        )
        for index, one in enumerate(inputs.split(1)):
            self._queue.start_async(one.contiguous().numpy(), index)
        self._queue.wait_all()
        return torch.from_numpy(np.concatenate([rows[index] for index in range(len(inputs))]))


def compile_int8(network: nn.Module) -> None:
    """Run its SigLIP encoders, which must need no mask, with the arithmetic of `Int8Product`.

    Their graph is written out, since tracing takes longer than the first ten captions do.
    """
    for module in network.modules():
        if type(module).__name__ in _SIGLIP_ENCODERS and _fits(module.config):
            vars(module)["forward"] = _Int8Encoder(module)


def _fits(config: Any) -> bool:
    is_whole = config.hidden_size % BLOCK == config.intermediate_size % BLOCK == 0
    return bool(is_whole and config.hidden_act == "gelu_pytorch_tanh")


class _Int8Encoder:
    def __init__(self, encoder: Any) -> None:
        self._layers, self._config = encoder.layers, encoder.config
        self._compiled = cache(self._compile)

    def __call__(self, inputs_embeds: Tensor, **_: object) -> Any:
        hidden = self._compiled(inputs_embeds.shape[1])(inputs_embeds.float())
        return SimpleNamespace(last_hidden_state=hidden.to(inputs_embeds.dtype))

    def _compile(self, tokens: int) -> Compiled:
        openvino = _openvino()
        op = openvino.opset13
        width, heads = self._config.hidden_size, self._config.num_attention_heads
        turn = _array(rotation(BLOCK, torch.float32))
        low, high = np.float32(-128 / 127), np.float32(1)

        def norm(rows: Any, layer: nn.LayerNorm) -> Any:
            standard = op.mvn(rows, [1], True, layer.eps, "inside_sqrt")
            return standard * _array(layer.weight[None]) + _array(layer.bias[None])

        def linears(rows: Any, *layers: nn.Linear) -> list[Any]:
            turned = op.matmul(op.reshape(rows, [-1, BLOCK], False), turn, False, False)
            turned = op.reshape(turned, [tokens, -1], False)
            scales = op.clamp(op.reduce_max(op.abs(turned), [1], True), 1e-30, 1e30)
            levels = op.fake_quantize(
                turned * op.power(scales, np.float32(-1)), low, high, low, high, 256
            )
            products = []
            for layer in layers:
                weight, steps = quantised_weight(layer.weight)
                scaled = op.convert(op.constant(weight.numpy()), "f32") * _array(steps[:, None])
                product = op.matmul(levels, scaled, False, True)
                products.append(product * scales + _array(layer.bias[None]))
            return products

        given = op.parameter([1, tokens, width], np.float32)
        rows = op.reshape(given, [tokens, width], False)
        for layer in self._layers:
            own, mlp = layer.self_attn, layer.mlp
            by_head = [
                op.transpose(op.reshape(each, [1, tokens, heads, -1], False), [0, 2, 1, 3])
                for each in linears(
                    norm(rows, layer.layer_norm1), own.q_proj, own.k_proj, own.v_proj
                )
            ]
            mixed = op.transpose(op.scaled_dot_product_attention(*by_head), [0, 2, 1, 3])
            rows += linears(op.reshape(mixed, [tokens, width], False), own.out_proj)[0]
            (wide,) = linears(norm(rows, layer.layer_norm2), mlp.fc1)
            rows += linears(op.gelu(wide, "tanh"), mlp.fc2)[0]
        graph = openvino.Model([op.reshape(rows, [1, tokens, width], False)], [given])
        return Compiled(graph, between_products() == torch.bfloat16)


def _array(tensor: Tensor) -> Any:
    return tensor.detach().float().numpy()
