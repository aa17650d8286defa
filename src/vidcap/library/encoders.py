"""Text as unit vectors: near the frames that show it, or near the texts that mean the same."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.features.precision import fastest
from vidcap.files.hub import quiet_transformers, snapshot

MEANING = "sentence-transformers/all-MiniLM-L6-v2"
_LONGEST = 256  # Tokens.


class TextEncoder:
    """SigLIP's text tower, or a sentence encoder that takes the mean of its tokens."""

    def __init__(self, model: str) -> None:
        from transformers import AutoModel, AutoTokenizer

        folder, dtype = snapshot(model).folder, fastest(torch.device("cpu"), int8=False)
        with quiet_transformers():
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            whole = AutoModel.from_pretrained(folder, trust_remote_code=False)
        self._is_tower = hasattr(whole, "text_model")
        self._model = getattr(whole, "text_model", whole).to(getattr(torch, dtype)).eval()
        self._length = min(self._model.config.max_position_embeddings, _LONGEST)

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        inputs = self._tokenizer(
            [text.lower() for text in texts],
            padding="max_length" if self._is_tower else "longest",
            truncation=True,
            max_length=self._length,
            return_tensors="pt",
        )
        if self._is_tower:  # It was trained with no mask.
            vectors = self._model(inputs["input_ids"]).pooler_output
        else:
            tokens = self._model(**inputs).last_hidden_state.float()
            vectors = (tokens * inputs["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(vectors.float()).numpy()


encoder = cache(TextEncoder)
