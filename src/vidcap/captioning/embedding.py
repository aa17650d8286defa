"""A record's `embedding`, by which search knows what a piece shows: "MODEL:BASE64"."""

import base64
from collections.abc import Iterable
from typing import Any

SCALE = 127


def quantised(vector: Any) -> bytes:
    """A NumPy vector's direction, in a signed byte a number."""
    return bytes((SCALE * vector / (vector @ vector) ** 0.5).round().astype("int8"))


def packed(model: str, vector: Any) -> str:
    return f"{model}:{base64.b64encode(quantised(vector)).decode()}"


def mean_of(embeddings: Iterable[str | None]) -> str | None:
    import numpy as np

    if not (known := [unpacked(each) for each in embeddings if each]):
        return None
    return packed(known[0][0], np.mean([np.frombuffer(each, np.int8) for _, each in known], 0))


def unpacked(embedding: str | None) -> tuple[str, bytes]:
    model, _, vector = (embedding or "").rpartition(":")
    return model, base64.b64decode(vector, validate=True)
