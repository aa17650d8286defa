"""Penalty verdicts for sampled captions, beside the NLI model on all pairs.

The distilled classifier here is trained on a token budget, since its speed does not depend on its
weights. The agreement of a properly trained one is in its own folder's agreement.tsv.
"""

import logging
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmarks.measure import Row, require, seconds
from benchmarks.reward_data import samples, training_references
from vidcap.config.rewards import DistillationSettings, EntailmentSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.entailment.cident import Entailment, log_odds_of
from vidcap.entailment.distil import distil
from vidcap.entailment.distilled import DistilledEntailment
from vidcap.entailment.labels import save_samples
from vidcap.entailment.nli import NliModel
from vidcap.entailment.text import Pair
from vidcap.loop.run import Run

VIDEOS, SAMPLES = 16, 4  # One training step.
CPU = torch.device("cpu")
SETTINGS = EntailmentSettings(
    distillation=DistillationSettings(pairs=64, held_out_captions=6, epochs=1)
)


def all_pairs(
    model: NliModel, captions: Sequence[str], references: Sequence[Sequence[str]]
) -> NDArray[np.bool_]:
    """The library's own forward pass, with a caption and all its references as a batch."""
    verdicts = []
    with torch.inference_mode():
        for caption, premises in zip(captions, references, strict=True):
            hypotheses = [caption] * len(premises)
            batch = model.tokenizer(list(premises), hypotheses, padding=True, return_tensors="pt")
            entailment = model.network(**batch).logits.softmax(dim=1)[:, model.entailment]
            verdicts.append(entailment.max().item() >= SETTINGS.beta)
    return np.array(verdicts)


def forward_pass(model: NliModel, pairs: Sequence[Pair]) -> Row:
    """`Bert` beside the library's model, both in float32 and on the same sorted batches."""

    def timed(own: bool) -> tuple[float, NDArray[np.float32]]:
        with patch("vidcap.entailment.nli.is_bert", return_value=own):
            start = time.process_time()
            odds = model.log_odds(pairs)
            return time.process_time() - start, odds

    times, odds = zip(*(timed(own) for _ in range(3) for own in (True, False)), strict=True)
    require(np.allclose(odds[0], odds[1], atol=1e-3), "the NLI model's log-odds differ")
    ours, plain = (len(pairs) / min(each) for each in (times[::2], times[1::2]))
    return Row("entail_forward", ours, plain, "pairs/CPU s", note=f"{len(pairs)} pairs")


def count_arithmetic(model: NliModel) -> list[int]:
    """A list that gains the operations of the encoder's linear layers in each batch from now on."""
    config, forward, work = model.network.config, model.forward, []
    projections = 2 * 3 * config.hidden_size**2
    rest = 2 * config.hidden_size * (config.hidden_size + 2 * config.intermediate_size)

    def counted(batch: Mapping[str, Tensor], precision: str = "float32") -> Tensor:
        mask, layers = batch["attention_mask"], config.num_hidden_layers
        tokens = int(mask.sum())
        work.append(tokens * (layers * projections + (layers - 1) * rest) + len(mask) * rest)
        return forward(batch, precision)

    model.forward = counted  # type: ignore[method-assign]
    return work


def small_student(references: Mapping[str, Sequence[str]]) -> DistilledEntailment:
    ids = list(references)[-60:]
    sampled = {id: [caption] for id, caption in zip(ids, samples(references, ids, 1), strict=True)}
    logging.getLogger(distil.__module__).setLevel(logging.ERROR)  # It warns of poor agreement.
    with tempfile.TemporaryDirectory() as name:
        clips, drawn, folder = (Path(name) / part for part in ("clips", "samples", "student"))
        save_clips(
            clips, [Clip(id, id, "train", (*texts,), id) for id, texts in references.items()]
        )
        save_samples(drawn, sampled)
        distil(clips, drawn, Run(folder, "benchmark", 0, CPU), SETTINGS, None)
        return DistilledEntailment.load(folder, CPU)


def referring(
    student: DistilledEntailment,
    teacher: Entailment,
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
) -> DistilledEntailment:
    """The student, set to refer the default share of such captions."""
    odds = student.log_odds(captions, references) - student.shift - log_odds_of(SETTINGS.beta)
    doubt = float(np.quantile(abs(odds), SETTINGS.distillation.referred_share))
    return replace(student, doubt=doubt, teacher=teacher)


def run() -> list[Row]:
    corpus, source = training_references()
    ids = [id for id in list(corpus)[:VIDEOS] for _ in range(SAMPLES)]
    captions, references = samples(corpus, ids, seed=0), [corpus[id] for id in ids]
    exact = Entailment(SETTINGS, CPU)
    all_pairs(exact.model, captions[:1], references[:1])  # Loads the weights, and warms up.
    precision = exact.model.rough or "float32"
    pairs = [(own[n], text) for text, own in zip(captions, references, strict=True) for n in (0, 1)]
    forward = forward_pass(exact.model, pairs)

    found = []
    plain = seconds(lambda: found.append(all_pairs(exact.model, captions, references)))
    work = count_arithmetic(exact.model)
    ours = seconds(lambda: found.append(exact.entailed(captions, references, SETTINGS.beta)))
    require(
        np.array_equal(found[0], found[1]),
        f"{np.sum(found[0] != found[1])} entailment verdicts differ",
    )
    flops = sum(work) / ours
    teacher = Entailment(SETTINGS, CPU)  # Its cache is cold.
    teacher.model = exact.model
    student = referring(small_student(corpus), teacher, captions, references)
    fast = seconds(lambda: student.entailed(captions, references, SETTINGS.beta))

    count = len(captions)
    note = (
        f"{source}; identical verdicts, {found[0].mean():.0%} entailed; "
        f"{exact.pairs_run / count:.1f} of 20 pairs a caption, first in {precision}"
    )
    step = (
        f"{source}; {fast:.2f} s for a step's {count} captions, {teacher.pairs_run} pairs referred"
    )
    return [
        forward,
        Row("entail_exact", count / ours, count / plain, "captions/s", flops, note),
        Row("entail_fast", count / fast, count / plain, "captions/s", note=step),
    ]
