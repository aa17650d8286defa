"""A pretrained NLI cross-encoder, run without the arithmetic that its answer does not need."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import permutations
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidcap.entailment.bert import Bert, Bfloat16, Float32, Int8, is_bert
from vidcap.entailment.cache import MARGINS
from vidcap.entailment.text import Pair
from vidcap.errors import VidcapError
from vidcap.files.hub import quiet_transformers

MOST_TOKENS = 512  # In a pair.
_LINEAR = {"float32": Float32, "bfloat16": Bfloat16, "int8": Int8}
# One batch, which sets int8's scales and tells whether a model bears them.
_CAPTIONS = (
    "a man is slicing two onions in a kitchen",
    "someone is cooking",
    "children play football on the beach while a crowd cheers",
    "a woman talks about her new car",
    "there are people outside",
)
_PROBES = list(permutations(_CAPTIONS, 2))
_REMEDY = "Set `entailment.model` to an NLI cross-encoder."


def entailment_class(id2label: Mapping[int, str], model: object, remedy: str = _REMEDY) -> int:
    """The order of the classes differs between models."""
    found = [int(index) for index, name in id2label.items() if name.lower().startswith("entail")]
    if len(found) != 1 or len(id2label) < 2:
        raise VidcapError(
            f"{model} has the classes {', '.join(id2label.values())}, and not one entailment class "
            f"among others. {remedy} If it is one, name its classes in config.json's id2label."
        )
    return found[0]


def has_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU with units for it."""
    is_cpu = device.type == "cpu" and torch.backends.mkldnn.is_available()
    return is_cpu and torch.cpu._is_avx512_bf16_supported()


class NliModel:
    def __init__(self, folder: Path, device: torch.device, remedy: str = _REMEDY) -> None:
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
                raise VidcapError(f"{folder} could not be loaded: {error}\n{remedy}") from error
        if missing := report["missing_keys"]:
            raise VidcapError(f"{folder} has no weights for {min(missing)}. {remedy}")
        # Without its files, transformers makes a tokenizer that knows no word.
        if len(self.tokenizer) < self.network.config.vocab_size / 2:
            raise VidcapError(
                f"{folder} lacks the model's vocabulary: its tokenizer has {len(self.tokenizer)} "
                f"tokens of {self.network.config.vocab_size}. Add its tokenizer's files there."
            )
        self.entailment = entailment_class(self.network.config.id2label, folder, remedy)
        self.network.eval().to(device)
        self.device = device
        self.batch_pairs = 24 if device.type == "cpu" else 512
        self._berts: dict[str, Bert] = {}

    @cached_property
    def rough(self) -> str | None:
        """The precision in which this CPU is faster than in float32, if there is one."""
        if self.device.type != "cpu" or not torch.backends.mkldnn.is_available():
            return None
        if has_bfloat16(self.device):
            return "bfloat16"
        config = self.network.config
        if torch.cpu._is_vnni_supported() and is_bert(config) and config.hidden_size >= 256:
            exact = self.log_odds(_PROBES, "int8")  # Its first batch is run in float32.
            if abs(self.log_odds(_PROBES, "int8") - exact).max() < MARGINS["int8"] / 2:
                return "int8"
        return None

    def log_odds(self, pairs: Sequence[Pair], precision: str = "float32") -> NDArray[np.float32]:
        """log(p / (1 - p)), where p = P(entailment | premise, hypothesis)."""
        odds = np.empty(len(pairs), np.float32)
        for rows, batch in self._batches(pairs):
            odds[rows] = self.forward(batch, precision).cpu().numpy()
        return odds

    def inferences(self, pairs: Sequence[Pair], precision: str) -> NDArray[np.float32]:
        """(pairs, 2): those log-odds, and P(contradiction), which is 0 if that is no class."""
        names = self.network.config.id2label.items()
        against = [int(index) for index, name in names if name.lower().startswith("contradict")]
        found = np.empty((len(pairs), 2), np.float32)
        for rows, batch in self._batches(pairs):
            logits = self._logits(batch, precision)
            columns = self._odds(logits), logits.softmax(dim=1)[:, against].sum(dim=1)
            found[rows] = torch.stack(columns, dim=1).cpu().numpy()
        return found

    def forward(self, batch: Mapping[str, Tensor], precision: str = "float32") -> Tensor:
        """The log-odds of a padded batch on the CPU. A caller's autocast is ignored."""
        return self._odds(self._logits(batch, precision))

    def _odds(self, logits: Tensor) -> Tensor:
        others = torch.cat([logits[:, : self.entailment], logits[:, self.entailment + 1 :]], dim=1)
        return logits[:, self.entailment] - others.logsumexp(dim=1)

    def _batches(
        self, pairs: Sequence[Pair]
    ) -> Iterator[tuple[NDArray[np.intp], Mapping[str, Tensor]]]:
        """Pairs of like length, and their places."""
        encoded = self.tokenizer(
            [premise for premise, _ in pairs],
            [hypothesis for _, hypothesis in pairs],
            truncation=True,
            max_length=min(self.tokenizer.model_max_length, MOST_TOKENS),
        )
        order = np.argsort([len(tokens) for tokens in encoded["input_ids"]], kind="stable")
        for rows in np.array_split(order, -(-len(pairs) // self.batch_pairs)):
            batch = {name: [column[row] for row in rows] for name, column in encoded.items()}
            yield rows, self.tokenizer.pad(batch, padding_side="right", return_tensors="pt")

    @torch.inference_mode()
    def _logits(self, batch: Mapping[str, Tensor], precision: str) -> Tensor:
        kind, bert = "cuda" if self.device.type == "cuda" else "cpu", is_bert(self.network.config)
        with torch.autocast(kind, torch.bfloat16, precision == "bfloat16" and not bert):
            if bert:
                if precision not in self._berts:
                    self._berts[precision] = Bert(self.network, _LINEAR[precision])
                logits = self._berts[precision](batch)  # (B, classes)
            else:
                inputs = {name: tensor.to(self.device) for name, tensor in batch.items()}
                logits = self.network(**inputs).logits.float()
        return logits
