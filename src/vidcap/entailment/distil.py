"""Distil the NLI model into a classifier that is cheap enough to run at every training step."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from vidcap.config.rewards import EntailmentSettings
from vidcap.corpus.clips import Clip, load_clips
from vidcap.entailment.cident import Entailment, log_odds_of
from vidcap.entailment.distilled import DistilledEntailment
from vidcap.entailment.labels import (
    Judged,
    Labelled,
    judge,
    label,
    load_samples,
    split_clips,
    training_pairs,
)
from vidcap.entailment.network import EntailmentNetwork, Lexicon, Pairs, word_vectors
from vidcap.entailment.text import likeliest_first, normalise, overlaps
from vidcap.errors import VidcapError
from vidcap.files.formats import Format, write_tsv
from vidcap.loop.fit import fit
from vidcap.loop.masked import move
from vidcap.loop.run import Run

logger = logging.getLogger(__name__)

BATCH_PAIRS = 64
TEMPERATURE = 1.5  # Softens the labels, so that a clear case still says how clear it is.
LEAST_AGREEMENT = 85
AGREEMENT = Format("agreement", 1)
Scores = NDArray[np.float64]
Verdicts = NDArray[np.bool_]
Figures = dict[str, float | None]


def distil(
    train_clips: Path, samples: Path, run: Run, settings: EntailmentSettings, cache: Path | None
) -> None:
    """Leave a `DistilledEntailment` in `run.folder`, with agreement.json and agreement.tsv."""
    clips = [clip for clip in load_clips(train_clips) if any(map(normalise, clip.captions))]
    sampled, budget = load_samples(samples), settings.distillation
    learn, tune, check = split_clips(clips)
    if not all(_has_samples(part, sampled) for part in (learn, tune, check)):
        raise VidcapError(
            f"{samples} has captions for too few of the videos in {train_clips} to train the "
            "distilled classifier and to test it on others. Use `classifier: exact`."
        )

    exact = Entailment(settings, run.device, cache)
    labelled = label(training_pairs(learn, sampled, budget.pairs), exact)
    tuning_size = max(budget.held_out_captions // 3, 1)
    tuning = judge(tune, sampled, tuning_size, exact)
    checking = judge(check, sampled, max(budget.held_out_captions - tuning_size, 1), exact)

    def make_task() -> Distillation:
        texts = {normalise(caption) for clip in clips for caption in clip.captions}
        texts.update(hypothesis for _, hypothesis in labelled.pairs)
        lexicon = Lexicon(sorted({word for text in texts for word in text.split()}))
        network = EntailmentNetwork(word_vectors(lexicon.words, clips, exact.model))
        return Distillation(network, lexicon, labelled, tuning, settings.beta)

    def finish(task: Distillation) -> None:
        student = replace(task.calibrated(budget.referred_share)[0], teacher=exact)
        student.save_description(run.folder)
        _report(run.folder, student, tuning, checking, settings, len(labelled.pairs))
        exact.save()

    fit(make_task, budget, run, finish)


@dataclass(frozen=True)
class Batch:
    pairs: Pairs
    odds: Tensor  # (B,) the teacher's

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.pairs.to(device), move(self.odds, device))


class Distillation:
    monitor = "val_agreement"

    def __init__(
        self,
        network: EntailmentNetwork,
        lexicon: Lexicon,
        labelled: Labelled,
        tuning: Judged,
        beta: float,
    ) -> None:
        self.model = self.trainable = network
        self.lexicon, self.labelled, self.tuning = lexicon, labelled, tuning
        self.threshold = log_odds_of(beta)
        self.lengths = np.array([[len(text.split()) for text in pair] for pair in labelled.pairs])

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": self.model.parameters()}]

    def plan_epoch(self, rng: np.random.Generator) -> list[NDArray[np.intp]]:
        """Batches of roughly equal lengths, which have less padding."""
        order = np.argsort(self.lengths.max(1) + rng.uniform(0, 5, len(self.lengths)))
        starts = rng.permutation(np.arange(0, len(order), BATCH_PAIRS))
        return [order[start : start + BATCH_PAIRS] for start in starts]

    def load(self, plan: NDArray[np.intp]) -> Batch:
        rows, labelled = plan.tolist(), self.labelled
        pairs = self.lexicon.encode(
            [labelled.pairs[row] for row in rows], [labelled.references[row] for row in rows]
        )
        return Batch(pairs, torch.from_numpy(labelled.odds[plan]))

    def loss(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        ours, theirs = self.model(batch.pairs) / TEMPERATURE, batch.odds / TEMPERATURE
        return F.binary_cross_entropy_with_logits(ours, theirs.sigmoid()), {}

    def validate(self) -> dict[str, float]:
        return {self.monitor: 100 * self.calibrated()[1]}

    def calibrated(self, referred_share: float = 0) -> tuple[DistilledEntailment, float]:
        """The classifier with its best threshold, and its smoothed agreement on the tuning set."""
        tuning = self.tuning
        student = DistilledEntailment(self.model, self.lexicon)
        odds = student.log_odds(tuning.captions, tuning.references)
        best, accuracy = best_threshold(odds, tuning.verdicts, 0.5, self.threshold)
        shift = 0 if best == self.threshold else best - self.threshold
        doubt = float(np.quantile(abs(odds - best), referred_share)) if referred_share else 0
        return replace(student, shift=shift, doubt=doubt), accuracy


def _has_samples(clips: Sequence[Clip], samples: Mapping[str, Sequence[str]]) -> bool:
    return any(normalise(caption) for clip in clips for caption in samples.get(clip.id, ()))


def _report(
    folder: Path,
    student: DistilledEntailment,
    tuning: Judged,
    checking: Judged,
    settings: EntailmentSettings,
    pairs: int,
) -> None:
    enough_overlap, _ = best_threshold(best_overlaps(tuning), tuning.verdicts, 0.02, 1)
    cases = checking.captions, checking.references, settings.beta
    verdicts = {
        "distilled": student.entailed(*cases),
        "network_alone": replace(student, teacher=None).entailed(*cases),
        "word_overlap": best_overlaps(checking) >= enough_overlap,
    }
    figures = {name: agreement(found, checking.verdicts) for name, found in verdicts.items()}
    save_agreement(
        folder,
        figures,
        model=settings.model,
        beta=settings.beta,
        pairs=pairs,
        referred_share=settings.distillation.referred_share,
        captions=len(checking.captions),
        entailed_share=round(100 * float(checking.verdicts.mean()), 1),
    )
    accuracy = figures["distilled"]["balanced_accuracy"]
    if accuracy is None:
        logger.warning("%s: every held-out caption has one verdict, so agreement is NA.", folder)
    elif accuracy < LEAST_AGREEMENT:
        logger.warning(
            "%s: the distilled classifier's balanced accuracy is only %.1f%%. Raise "
            "`pairs` or `referred_share` in `entailment.distillation`, or use `classifier: exact`.",
            folder,
            accuracy,
        )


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
