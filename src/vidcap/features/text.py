"""Text as unit vectors: near the frames that show it, or near the texts that mean the same."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.features.precision import activations, fastest, in_int8
from vidcap.files.hub import quiet_transformers, snapshot

_LONGEST = 256  # Tokens.
_BATCH = 32
_REMEMBERED = 4096  # A consensus weighs the same captions for one clip after another.


class TextEncoder:
    """SigLIP's or X-CLIP's text tower, or a sentence encoder that takes the mean of its tokens."""

    def __init__(self, folder: Path, precision: str, device: torch.device) -> None:
        from transformers import AutoModel, AutoTokenizer

        with torch.random.fork_rng(devices=[]), quiet_transformers():
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            whole = AutoModel.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
        self._is_siglip = whole.config.model_type.startswith("siglip")
        self._projection = getattr(whole, "text_projection", None)
        self.network = getattr(whole, "text_model", whole).requires_grad_(False).to(device).eval()
        if precision == "int8":
            in_int8(self.network)
        self._half = activations(precision) == torch.bfloat16
        self._length = min(self.network.config.max_position_embeddings, _LONGEST)
        self._known: dict[str, NDArray[np.float32]] = {}

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
        for first in range(0, len(new), _BATCH):
            batch = new[first : first + _BATCH]
            self._known.update(zip(batch, self._embed(batch), strict=True))
        return np.array([self._known[text] for text in texts])

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        inputs = self._tokenizer(
            [text.lower() for text in texts],
            padding="max_length" if self._is_siglip else "longest",
            truncation=True,
            max_length=self._length,
            return_tensors="pt",
        ).to(device := self.network.device)
        with torch.autocast(device.type, torch.bfloat16, self._half):
            if self._is_siglip:  # It was trained in lower case, at full length, with no mask.
                vectors = self.network(inputs["input_ids"]).pooler_output
            elif self._projection:
                vectors = self._projection.to(device)(self.network(**inputs).pooler_output)
            else:
                tokens = self.network(**inputs).last_hidden_state.float()
                vectors = (tokens * inputs["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(vectors.float()).cpu().numpy()


shared = lru_cache(4)(TextEncoder)


@lru_cache(4)
def for_search(model: str) -> TextEncoder:
    cpu = torch.device("cpu")
    return shared(snapshot(model).folder, fastest(cpu), cpu)
