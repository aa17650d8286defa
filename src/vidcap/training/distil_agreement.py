"""How well a classifier's verdicts agree with the NLI model's."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidcap.files.formats import Format, write_tsv
from vidcap.metrics.entailment_text import likeliest_first, overlaps
from vidcap.training.distil_data import Judged

AGREEMENT = Format("agreement", 1)
Scores = NDArray[np.float64]
Verdicts = NDArray[np.bool_]
Figures = dict[str, float | None]


def best_threshold(
    scores: Scores, exact: Verdicts, softness: float, default: float
) -> tuple[float, float]:
    """The threshold with the best balanced accuracy, and that accuracy.

    A verdict counts by its distance from the threshold, in units of `softness`: on a few hundred
    captions, the best hard threshold is mostly luck. Verdicts of one kind can place no threshold.
    """
    mixed = exact.any() and not exact.all()
    candidates = np.linspace(scores.min(), scores.max(), 200) if mixed else np.array([default])
    passed = (1 + np.tanh((scores - candidates[:, None]) / (2 * softness))) / 2
    right = np.where(exact, passed, 1 - passed)  # (candidates, captions)
    accuracy = np.mean([right[:, exact == kind].mean(1) for kind in np.unique(exact)], axis=0)
    return float(candidates[accuracy.argmax()]), float(accuracy.max())


def best_overlaps(judged: Judged) -> Scores:
    """The word-overlap rule's score: the most of a caption's words that one reference has."""
    cases = zip(judged.captions, judged.references, strict=True)
    firsts = (likeliest_first(*case)[0] for case in cases)
    return np.array([overlaps(hypothesis, [premise])[0] for premise, hypothesis in firsts])


def agreement(verdicts: Verdicts, exact: Verdicts) -> Figures:
    """Percentages. One that would need verdicts of a kind that did not occur is None."""
    kinds = [(verdicts == exact)[exact == kind] for kind in (True, False)]
    entailed, unentailed = (100 * float(right.mean()) if len(right) else None for right in kinds)
    balanced = error = None
    if entailed is not None and unentailed is not None:
        balanced = (entailed + unentailed) / 2
        error = 50 * float(np.sqrt(sum(right.var() / len(right) for right in kinds)))
    figures = {
        "balanced_accuracy": balanced,
        "standard_error": error,
        "entailed_recall": entailed,
        "unentailed_recall": unentailed,
        "entailed_share": 100 * float(verdicts.mean()),
    }
    return {name: None if value is None else round(value, 1) for name, value in figures.items()}


def save_agreement(folder: Path, classifiers: Mapping[str, Figures], **facts: object) -> None:
    AGREEMENT.write(folder / "agreement.json", {**facts, "classifiers": classifiers}, indent=2)
    rows = [{"classifier": name, **figures} for name, figures in classifiers.items()]
    write_tsv(folder / "agreement.tsv", list(rows[0]), rows)
