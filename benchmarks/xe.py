"""Training steps at the entailment paper's size: cross-entropy against the plain implementation,
and a CIDEnt step with the distilled classifier against a CIDEr step."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from benchmarks.entailment import referring
from benchmarks.measure import Row, require, seconds
from benchmarks.paper_size import ROWS, SETTINGS, WIDTH, WORDS, forward_flops, untrained
from benchmarks.plain import PlainCaptioner
from benchmarks.reward_data import training_references
from vidcap.config.rewards import EntailmentSettings, PenaltySettings
from vidcap.config.text import TextSettings
from vidcap.config.training import RlSettings, XeSettings
from vidcap.corpus.clips import Clip, save_clips
from vidcap.entailment.cident import Entailment
from vidcap.entailment.distilled import DistilledEntailment
from vidcap.entailment.network import MEANING, TOPIC, EntailmentNetwork, Lexicon
from vidcap.features.file import write_features
from vidcap.loop.optimizer import Adam
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.lstm_attention import LstmAttention
from vidcap.text.vocabulary import END, Vocabulary
from vidcap.training.data import Plan, SplitData, SplitFiles
from vidcap.training.rl import RlTask
from vidcap.training.xe import XeTask

VIDEOS = 200
CPU = torch.device("cpu")


def run() -> list[Row]:
    references, source = training_references()
    with tempfile.TemporaryDirectory() as folder:
        data = random_split(dict(list(references.items())[:VIDEOS]), Path(folder))
        real = Vocabulary.build(chain(*data.references.values()), TextSettings(min_count=1))
        tokens = [*real.tokens, *(f"word{number}" for number in range(WORDS))][:WORDS]
        vocabulary = Vocabulary(tokens, real.settings)
        model = untrained(vocabulary)
        return [_cross_entropy(model, data, source), _cident_step(model, data, source)]


def _cross_entropy(model: CaptionerModel, data: SplitData, source: str) -> Row:
    task, lstm = XeTask(model, data, data, XeSettings()), model.network
    assert isinstance(lstm, LstmAttention)
    plan = task.plan_epoch(np.random.default_rng(0))[0]
    batch, plain = task.load(plan), PlainCaptioner(lstm)
    texts = chain(*batch.captions)
    captions = [[*model.tokenizer.encode(each), END][: SETTINGS.max_length] for each in texts]
    features = batch.inputs["features"].values.repeat_interleave(len(batch.captions[0]), dim=0)
    with torch.no_grad():
        task.model.eval()
        losses = task.loss(batch)[0].item(), plain.eval().loss(features, captions).item()
    require(math.isclose(*losses, rel_tol=1e-4), f"the losses are {losses}")

    # The plain model gets the same fused optimiser.
    adam = Adam([{"params": plain.train().parameters()}], task.settings, CPU)
    baseline = seconds(lambda: _descend(adam, plain.loss(features, captions)), repeats=2)
    ours = _step_seconds(task, [plan] * 3)
    flops = 3 * forward_flops(lstm, len(batch.ids), sum(map(len, captions))) / ours
    return Row("xe", len(captions) / ours, len(captions) / baseline, "captions/s", flops, source)


def _cident_step(model: CaptionerModel, data: SplitData, source: str) -> Row:
    words = model.tokenizer.tokens
    network = EntailmentNetwork(torch.randn(len(words) + 1, MEANING + TOPIC)).eval()
    teacher, ids = Entailment(EntailmentSettings(), CPU), data.ids[:16]
    teacher.probabilities(["a dog"], ["an animal"])  # Loads the model.
    drawn = model.sample(model.encode(data.inputs.read(ids)), 4)
    references = [data.references[id] for id in ids for _ in range(4)]
    student = DistilledEntailment(network, Lexicon(words))
    judge = referring(student, teacher, [each.caption for each in chain(*drawn)], references)
    times = []
    for entailment in (PenaltySettings(classifier="distilled"), None):
        task = RlTask(model, data, data, RlSettings(entailment=entailment), judge)
        times.append(_step_seconds(task, task.plan_epoch(np.random.default_rng(0))[:3]))
    note = f"lower is better; the baseline is a CIDEr step; untrained weights, {source}"
    note += f"; {teacher.pairs_run / 3:.0f} pairs referred a step"
    return Row("cident_step", times[0], times[1], "s/step", note=note)


def _step_seconds(task: XeTask | RlTask, plans: Sequence[Plan]) -> float:
    """The fastest step, with its reading from disk and the optimiser."""
    task.trainable.train()
    adam, remaining = Adam(task.parameter_groups(), task.settings, CPU), iter(plans)
    return seconds(lambda: _descend(adam, task.loss(task.load(next(remaining)))[0]), len(plans))


def _descend(adam: Adam, loss: torch.Tensor) -> None:
    loss.backward()
    adam.update(loss.detach(), 1)


def random_split(references: Mapping[str, Sequence[str]], folder: Path) -> SplitData:
    files, rng = SplitFiles(folder / "clips.json", [folder / "rows.h5"]), np.random.default_rng(0)
    clips = [Clip(id, id, "train", tuple(captions), id) for id, captions in references.items()]
    save_clips(files.clips, clips)
    rows = ((id, rng.random((ROWS, WIDTH), np.float32), np.arange(ROWS) / 3) for id in references)
    write_features(files.features[0], rows)
    return SplitData(files, SETTINGS, "training")
