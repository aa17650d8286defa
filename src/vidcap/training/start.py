"""The model that a training begins with: a new one, or a trained one carried to new data."""

from dataclasses import replace
from pathlib import Path

import torch

from vidcap.config.captioners import CaptionerSettings
from vidcap.errors import VidcapError
from vidcap.models.trained import TrainedModel, new_captioner
from vidcap.text.vocabulary import Vocabulary
from vidcap.training.data import SplitData


def untrained(
    settings: CaptionerSettings, vocabulary: Vocabulary, train: SplitData
) -> TrainedModel:
    inputs = train.inputs
    captioner = new_captioner(settings, inputs.widths, len(vocabulary))
    if captioner.standardize and inputs.features:
        captioner.standardize.measure(map(inputs.features.read, train.ids))
    return TrainedModel(captioner, vocabulary, settings, inputs.widths, inputs.entities)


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
