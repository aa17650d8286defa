"""A record's `embedding`, by which search knows what a piece shows: "MODEL:BASE64,BASE64..."

Its first vector is the piece's, and any others are those of some of its moments.
"""

import base64
from collections.abc import Iterable
from typing import Any

from vidcap.video.sampling import choose

SCALE = 127
MOMENTS = 4


def quantised(vector: Any) -> bytes:
    """A NumPy vector's direction, in a signed byte a number."""
    return bytes((SCALE * vector / (vector @ vector) ** 0.5).round().astype("int8"))


def packed(model: str, rows: Any) -> str:
    """From a NumPy row for each moment."""
    units = rows / (rows**2).sum(axis=1, keepdims=True) ** 0.5
    vectors = [units.mean(axis=0), *units[choose(len(units), MOMENTS, "even") * (len(units) > 1)]]
    return f"{model}:" + ",".join(base64.b64encode(quantised(each)).decode() for each in vectors)


def mean_of(embeddings: Iterable[str | None]) -> str | None:
    import numpy as np

    if not (known := [unpacked(each) for each in embeddings if each]):
        return None
    rows = [np.frombuffer(vectors[0], np.int8) for _, vectors in known]
    return packed(known[0][0], np.array(rows, float))


def unpacked(embedding: str | None) -> tuple[str, list[bytes]]:
    model, _, vectors = (embedding or "").rpartition(":")
    return model, [base64.b64decode(each, validate=True) for each in vectors.split(",")]
