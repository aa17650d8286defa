"""A BERT's forward pass with no padding, in float32, bfloat16 or int8.

In float32 it is 1.3 times as fast as transformers' own model on the same sorted batches, and more
where a batch's lengths differ widely (`entail_forward`, of `python -m benchmarks entailment`).

The rough precisions call oneDNN as PyTorch's compiler does. Autocast would round and lay out the
weights at every batch, which was measured to cost a quarter of the speed; PyTorch's own dynamic
quantisation is deprecated.
"""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Linear = Callable[[Tensor], Tensor]
MakeLinear = Callable[..., Linear]  # From linear layers that share an input, and `gelu`.


def is_bert(config: Any) -> bool:
    return config.model_type in ("bert", "roberta", "xlm-roberta") and config.hidden_act == "gelu"


class Bert:
    """A sequence classifier's own weights, with the batch's real tokens in one matrix.

    The classifier reads the first position alone, so the last layer computes no other.
    """

    def __init__(self, network: Any, linear: MakeLinear) -> None:
        self.network, self.base = network, network.base_model
        self.layers: list[list[Linear]] = []
        for layer in self.base.encoder.layer:
            attention = layer.attention.self
            self.layers.append(
                [
                    linear(attention.query, attention.key, attention.value),
                    linear(layer.attention.output.dense),
                    linear(layer.intermediate.dense, gelu=True),
                    linear(layer.output.dense),
                ]
            )

    def __call__(self, batch: Mapping[str, Tensor]) -> Tensor:
        """The logits of a batch on the CPU, padded on the right and best sorted by length."""
        base, device, mask = self.base, self.network.device, batch["attention_mask"]
        tokens = {name: batch[name].to(device) for name in batch.keys() - {"attention_mask"}}
        real, lengths = mask.flatten().nonzero()[:, 0], mask.sum(dim=1)
        hidden = base.embeddings(**tokens).flatten(0, 1)[real.to(device)]  # (tokens, D)
        runs = [(len(list(same)), length) for length, same in groupby(lengths.tolist())]
        for layer, (project, mix, up, down) in zip(base.encoder.layer, self.layers, strict=True):
            last = layer is base.encoder.layer[-1]
            context = self._attend(project(hidden), runs, 1 if last else None)
            if last:
                hidden = hidden[(lengths.cumsum(0) - lengths).to(device)]  # (B, D)
            hidden = layer.attention.output.LayerNorm(hidden.add_(mix(context)))
            hidden = layer.output.LayerNorm(hidden.add_(down(up(hidden))))
        first = hidden[:, None]  # (B, 1, D)
        pooled = first if base.pooler is None else base.pooler(first)
        logits: Tensor = self.network.classifier(pooled)
        return logits

    def _attend(self, rows: Tensor, runs: list[tuple[int, int]], queries: int | None) -> Tensor:
        """Attention within each text, for each run of texts that have one length."""
        heads, contexts = self.network.config.num_attention_heads, []
        blocks = rows.split([texts * length for texts, length in runs])
        for block, run in zip(blocks, runs, strict=True):
            query, key, value = block.view(*run, 3, heads, -1).permute(2, 0, 3, 1, 4)
            context = F.scaled_dot_product_attention(query[:, :, :queries], key, value)
            contexts.append(context.transpose(1, 2).flatten(0, 1).flatten(1))
        return torch.cat(contexts)  # (tokens or B, D)


class Float32:
    def __init__(self, *layers: nn.Linear, gelu: bool = False) -> None:
        self.weight = torch.cat([layer.weight.detach() for layer in layers])  # (out, in)
        self.bias = torch.cat([layer.bias.detach() for layer in layers])
        self.gelu = gelu

    def __call__(self, rows: Tensor) -> Tensor:
        product = F.linear(rows, self.weight, self.bias)
        return F.gelu(product) if self.gelu else product


class Bfloat16(Float32):
    def __init__(self, *layers: nn.Linear, gelu: bool = False) -> None:
        super().__init__(*layers, gelu=gelu)
        self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.bfloat16(), 1024)
        self.bias = self.bias.bfloat16()

    def __call__(self, rows: Tensor) -> Tensor:
        after: tuple[object, ...] = ("gelu", [], "none") if self.gelu else ("none", [], "")
        multiply = torch.ops.mkldnn._linear_pointwise
        product: Tensor = multiply(rows.bfloat16(), self.weight, self.bias, *after)
        return product


class Int8(Float32):
    """Its first batch is run in float32, to see what inputs are typical. No input is clipped.

    A few of a BERT's units are far larger than the rest, and would take up all 256 levels. So a
    unit's mean moves into the bias, and half of its size into the weights (Xiao et al. 2023,
    SmoothQuant). After a GELU it is a few tokens that are large, and each has its own scale.
    """

    packed: Tensor | None = None

    def __call__(self, rows: Tensor) -> Tensor:
        if self.packed is None:
            product = super().__call__(rows)
            self._quantise(rows)
            return product
        if self.follows_gelu:  # It is never under -0.17, so 32 levels below zero are enough.
            steps = rows.amax(dim=1, keepdim=True).div_(223).clamp_min_(0.17 / 32)  # (tokens, 1)
            product = self._multiply(rows.mul_(1 / steps).sub_(96), 1, -96, None)
            return product.mul_(steps).add_(self.bias)
        rows = (rows - self.mean).mul_(self.shrink)
        low, high = rows.aminmax()
        step = max(-float(low), float(high), 1e-6) / 127
        return self._multiply(rows.mul_(1 / step), step, 0, self.bias)

    def _quantise(self, typical: Tensor) -> None:
        self.follows_gelu = self.weight.shape[1] > self.weight.shape[0]
        if not self.follows_gelu:
            self.mean = typical.mean(dim=0)
            sizes = (typical - self.mean).abs().amax(dim=0)
            self.shrink = (self.weight.abs().amax(dim=0) / sizes.clamp_min(sizes.median())).sqrt()
            self.bias += self.weight @ self.mean
            self.weight /= self.shrink
        self.steps = self.weight.abs().amax(dim=1).clamp_min(1e-12) / 127  # (out,)
        self.zeros = torch.zeros(len(self.steps), dtype=torch.long)
        self.weight = self.weight.div_(self.steps[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(self.weight, None)

    def _multiply(self, levels: Tensor, step: float, zero: int, bias: Tensor | None) -> Tensor:
        after: tuple[object, ...] = ("gelu", [], "none") if self.gelu else ("none", [], "")
        # Its fast kernels take only unsigned bytes, to which PyTorch converts floats slowly.
        unsigned = levels.round_().to(torch.int8).view(torch.uint8).add_(128)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(unsigned, step, zero + 128),
            *(self.packed, self.steps, self.zeros, bias),
            *(1.0, 0, torch.float32, *after),
        )
        return product
