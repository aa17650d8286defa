"""Precision, recall and F1 of predicted sets of entities."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from vidcap.entities.labels import Labels

FIGURES = ("precision", "recall", "F1", "video_F1")


def f1_scores(
    predictions: Iterable[tuple[str, NDArray[np.bool_]]], labels: Labels
) -> dict[str, float]:
    """Score (video, chosen entities (C,)) pairs, x100: micro averages, and F1's mean by video."""
    counts = [
        (chosen[labels.positions[video]].sum(), chosen.sum(), len(labels.positions[video]))
        for video, chosen in predictions
    ]
    hits, predicted, true = np.array(counts).T  # each (videos,)
    sizes = predicted + true
    figures = (
        hits.sum() / max(predicted.sum(), 1),
        hits.sum() / max(true.sum(), 1),
        2 * hits.sum() / max(sizes.sum(), 1),
        np.where(sizes, 2 * hits / sizes.clip(1), 1).mean(),  # Nothing for nothing is right.
    )
    return {name: 100 * float(figure) for name, figure in zip(FIGURES, figures, strict=True)}
