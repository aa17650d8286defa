"""A pretrained NLI cross-encoder, run without the arithmetic that its answer does not need."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vidcap.entailment.text import Pair
from vidcap.errors import VidcapError
from vidcap.files.hub import quiet_transformers

MOST_TOKENS = 512  # In a pair.
_PACKABLE = ("bert", "roberta", "xlm-roberta")
_REMEDY = "Set `entailment.model` to an NLI cross-encoder."


def entailment_class(id2label: Mapping[int, str], model: object) -> int:
    """The order of the classes differs between models."""
    found = [int(index) for index, name in id2label.items() if name.lower().startswith("entail")]
    if len(found) != 1 or len(id2label) < 2:
        raise VidcapError(
            f"{model} has the classes {', '.join(id2label.values())}, and not one entailment class "
            f"among others. {_REMEDY} If it is one, name its classes in config.json's id2label."
        )
    return found[0]


class NliModel:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        # When the model is first needed depends on the cache, so loading must leave a training
        # run's random numbers alone.
        with torch.random.fork_rng(devices=[]), quiet_transformers():
            try:
                self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
                self.network, report = AutoModelForSequenceClassification.from_pretrained(
                    folder, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
                )
            except Exception as error:  # The loaders share no base class.
                raise VidcapError(f"{folder} could not be loaded: {error}\n{_REMEDY}") from error
        if missing := report["missing_keys"]:
            raise VidcapError(f"{folder} has no weights for {min(missing)}. {_REMEDY}")
        # Without its files, transformers makes a tokenizer that knows no word.
        if len(self.tokenizer) < self.network.config.vocab_size / 2:
            raise VidcapError(
                f"{folder} lacks the model's vocabulary: its tokenizer has {len(self.tokenizer)} "
                f"tokens of {self.network.config.vocab_size}. Add its tokenizer's files there."
            )
        self.entailment = entailment_class(self.network.config.id2label, folder)
        self.network.eval().to(device)
        self.device = device
        self.batch_pairs = 48 if device.type == "cpu" else 512
        # Whether bfloat16 is the faster. A CPU without its instructions emulates it slowly.
        self.can_be_rough = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def log_odds(self, pairs: Sequence[Pair], rough: bool = False) -> NDArray[np.float32]:
        """log(p / (1 - p)), where p = P(entailment | premise, hypothesis). Rough is bfloat16."""
        encoded = self.tokenizer(
            [premise for premise, _ in pairs],
            [hypothesis for _, hypothesis in pairs],
            truncation=True,
            max_length=min(self.tokenizer.model_max_length, MOST_TOKENS),
        )
        order = np.argsort([len(tokens) for tokens in encoded["input_ids"]], kind="stable")
        odds = np.empty(len(pairs), np.float32)
        for rows in np.array_split(order, -(-len(pairs) // self.batch_pairs)):
            batch = {name: [column[row] for row in rows] for name, column in encoded.items()}
            padded = self.tokenizer.pad(batch, padding_side="right", return_tensors="pt")
            odds[rows] = self.forward(padded, rough).cpu().numpy()
        return odds

    @torch.inference_mode()
    def forward(self, batch: Mapping[str, Tensor], rough: bool = False) -> Tensor:
        """The log-odds of a padded batch on the CPU. A caller's autocast is ignored."""
        inputs = {name: tensor.to(self.device) for name, tensor in batch.items()}
        logits: Tensor
        with torch.autocast("cuda" if self.device.type == "cuda" else "cpu", torch.bfloat16, rough):
            if self.network.config.model_type in _PACKABLE:
                real = batch["attention_mask"].flatten().nonzero()[:, 0]
                logits = _packed_logits(self.network, inputs, real.to(self.device))
            else:
                logits = self.network(**inputs).logits  # (B, classes)
        logits = logits.float()
        others = torch.cat([logits[:, : self.entailment], logits[:, self.entailment + 1 :]], dim=1)
        return logits[:, self.entailment] - others.logsumexp(dim=1)


def _packed_logits(network: Any, inputs: Mapping[str, Tensor], real: Tensor) -> Tensor:
    """A BERT's forward pass on its own modules, with the batch's real tokens in one matrix.

    Only attention sees padding. The classifier reads the first position alone, so the last layer
    computes no other.
    """
    base, heads = network.base_model, network.config.num_attention_heads
    mask = inputs["attention_mask"].bool()  # (B, T)
    # The packed row of each position; padding repeats the row before it, and is masked.
    rows = (mask.flatten().cumsum(0) - 1).view_as(mask)

    def unpacked(packed: Tensor, rows: Tensor) -> Tensor:  # (B, heads, T, D / heads)
        return F.embedding(rows, packed).view(*rows.shape, heads, -1).transpose(1, 2)

    embedded = base.embeddings(
        input_ids=inputs["input_ids"], token_type_ids=inputs.get("token_type_ids")
    )
    hidden = embedded.flatten(0, 1)[real]  # (tokens, D)
    for layer in base.encoder.layer:
        attention, last = layer.attention.self, layer is base.encoder.layer[-1]
        key, value = unpacked(attention.key(hidden), rows), unpacked(attention.value(hidden), rows)
        if last:
            hidden = hidden[rows[:, 0]]  # (B, D)
            real = torch.arange(len(hidden), device=hidden.device)
            rows = real[:, None]
        query = unpacked(attention.query(hidden), rows)
        context = F.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        context = context.transpose(1, 2).flatten(0, 1).flatten(1)[real]
        hidden = layer.attention.output(context, hidden)
        hidden = layer.output(layer.intermediate(hidden), hidden)
    first = hidden[:, None]  # (B, 1, D)
    logits: Tensor = network.classifier(first if base.pooler is None else base.pooler(first))
    return logits
