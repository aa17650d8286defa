"""A sentence encoder's vectors: one for a statement, and one for each of its words in context."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.errors import VidcapError
from vidcap.files.hub import quiet_transformers
from vidcap.text.claims import WORD, Span

BATCH_TEXTS = 64
MOST_TOKENS = 128

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Embedded:
    whole: Floats  # (D,), of length 1.
    words: Floats  # (words, D), each of length 1.
    rarities: NDArray[np.float64]  # (words,)
    spans: list[Span]


class Embedder:
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import AutoModel, AutoTokenizer

        # As with the NLI model, loading must leave a training run's random numbers alone.
        with torch.random.fork_rng(devices=[]), quiet_transformers():
            try:
                self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
                network = AutoModel.from_pretrained(
                    folder, dtype=torch.float32, trust_remote_code=False
                )
            except Exception as error:  # The loaders share no base class.
                raise VidcapError(
                    f"{folder} could not be loaded: {error}\nName a sentence-transformers model "
                    "as the claims' embeddings."
                ) from error
        self._network, self._device = network.eval().to(device), device
        self._commonest = self._tokenizer("the", add_special_tokens=False)["input_ids"][0]

    @torch.inference_mode()
    def __call__(self, texts: Iterable[str]) -> dict[str, Embedded]:
        distinct, found = sorted(set(texts), key=lambda text: (len(text), text)), {}
        most = min(self._tokenizer.model_max_length, MOST_TOKENS)
        for first in range(0, len(distinct), BATCH_TEXTS):
            some = distinct[first : first + BATCH_TEXTS]
            batch = self._tokenizer(
                some, padding=True, truncation=True, max_length=most, return_offsets_mapping=True
            )
            arrays = {name: np.array(rows) for name, rows in batch.items()}
            offsets = arrays.pop("offset_mapping")  # (B, T, 2)
            inputs = {
                name: torch.from_numpy(rows).to(self._device) for name, rows in arrays.items()
            }
            with torch.autocast(self._device.type, enabled=False):
                hidden = self._network(**inputs).last_hidden_state.cpu().numpy()  # (B, T, D)
            for row, text in enumerate(some):
                real = arrays["attention_mask"][row] == 1
                tokens = hidden[row, real], arrays["input_ids"][row, real], offsets[row, real]
                found[text] = self._pooled(text, *tokens)
        return found

    def _pooled(
        self, text: str, hidden: Floats, ids: NDArray[np.int64], offsets: NDArray[np.int64]
    ) -> Embedded:
        spans = [word.span() for word in WORD.finditer(text)]
        starts, ends = np.array(spans).reshape(-1, 2).T[..., None]
        inside = (offsets[:, 0] < ends) & (offsets[:, 1] > starts)  # (words, T)
        # A vocabulary lists its tokens by frequency, so by Zipf's law this is their surprisal.
        ranks = np.maximum((inside * ids).max(axis=1) - self._commonest, 0)
        words = inside.astype(np.float32) @ hidden
        return Embedded(_unit(hidden.sum(axis=0)), _unit(words), np.log(ranks + 5), spans)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))
