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
from vidcap.errors import VidcapError
from vidcap.loop.fit import fit
from vidcap.loop.masked import move
from vidcap.loop.run import Run
from vidcap.metrics.distilled import DistilledEntailment
from vidcap.metrics.distilled_inputs import Lexicon, Pairs
from vidcap.metrics.distilled_network import EntailmentNetwork
from vidcap.metrics.distilled_samples import load_samples
from vidcap.metrics.entailment import Entailment, log_odds_of
from vidcap.metrics.entailment_text import normalise
from vidcap.training.distil_agreement import (
    agreement,
    best_overlaps,
    best_threshold,
    save_agreement,
)
from vidcap.training.distil_data import Judged, Labelled, judge, label, split_clips, training_pairs
from vidcap.training.distil_vectors import word_vectors

logger = logging.getLogger(__name__)

BATCH_PAIRS = 64
TEMPERATURE = 1.5  # Softens the labels, so that a clear case still says how clear it is.
LEAST_AGREEMENT = 85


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
