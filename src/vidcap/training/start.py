"""The model that a training begins with: a new one, or a trained one carried to new data."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from vidcap.config.captioners import CaptionerSettings
from vidcap.errors import VidcapError
from vidcap.models.trained import TrainedModel, new_captioner
from vidcap.text.vocabulary import END, Vocabulary
from vidcap.training.data import SplitData


def untrained(
    settings: CaptionerSettings, vocabulary: Vocabulary, train: SplitData
) -> TrainedModel:
    inputs = train.inputs
    captioner = new_captioner(settings, inputs.widths, len(vocabulary))
    if captioner.standardize and inputs.features:
        captioner.standardize.measure(map(inputs.features.read, train.ids))
    if settings.unigram_start:
        captioner.output_bias.data = _log_frequencies(vocabulary, train)
    return TrainedModel(captioner, vocabulary, settings, inputs.widths, inputs.entities)


def _log_frequencies(vocabulary: Vocabulary, train: SplitData) -> Tensor:
    """Without them, a small network saturates its state to learn them, and ignores the video."""
    tokens = Counter(id for each in train.captions() for id in (*vocabulary.encode(each), END))
    counts = torch.tensor([1.0 + tokens[id] for id in range(len(vocabulary))])
    return (counts / counts.sum()).log()


def carried_over(
    old: TrainedModel, folder: Path, settings: CaptionerSettings, train: SplitData, min_count: int
) -> TrainedModel:
    """`old`, from `folder`, with the words that `train` has `min_count` times added.

    `settings` may differ from the old ones in what leaves the weights' shapes alone, like dropout.
    """
    old.check(train.inputs)
    vocabulary = old.vocabulary.grown(train.captions(), min_count)
    captioner = new_captioner(settings, old.widths, len(vocabulary))
    weights, wanted = old.captioner.state_dict(), captioner.state_dict()
    added = len(vocabulary) - len(old.vocabulary)
    for name in weights.keys() & wanted.keys():
        rows = weights[name]
        if rows.shape[:1] == (len(old.vocabulary),) and len(wanted[name]) == len(vocabulary):
            # As the mean word, a new one starts unlikely; a random row could outbid trained ones.
            weights[name] = torch.cat([rows, rows.mean(dim=0).expand(added, *rows.shape[1:])])
    try:
        captioner.load_state_dict(weights)
    except RuntimeError as error:
        before, now = old.settings.model_dump(), settings.model_dump()
        changes = [f"{key}: {before.get(key)}" for key in now if now[key] != before.get(key)]
        raise VidcapError(
            f"{folder} does not fit this system's captioner. To start from it, use its settings "
            f"({', '.join(changes)})."
        ) from error
    return replace(old, captioner=captioner, vocabulary=vocabulary, settings=settings)
