"""The stages that caption every video of a split, from files to files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from vidcap.config.training import DecodingSettings
from vidcap.loop.devices import flushed_denormals
from vidcap.loop.masked import Inputs
from vidcap.metrics.captions import save_captions, save_seed_captions
from vidcap.models.inputs import InputFiles
from vidcap.models.trained import load_model
from vidcap.search.details import Details, save_details
from vidcap.search.ensemble import Ensemble, Ranked

BATCH_CAPTIONS = 160  # Decoded side by side.


@dataclass(frozen=True)
class Member:
    """A model of an ensemble, with its own inputs for one split."""

    label: str
    model: Path  # Its folder.
    features: Sequence[Path]
    entities: Path | None = None


class EnsembleOnSplit:
    """An ensemble, and the videos for which every member has its inputs."""

    def __init__(self, members: Sequence[Member], device: torch.device) -> None:
        models = [load_model(member.model, device) for member in members]
        self.ensemble = Ensemble(models, [str(member.model) for member in members])
        self.files = [
            InputFiles(model.settings, member.features, member.entities)
            for model, member in zip(models, members, strict=True)
        ]
        self.ids = [id for id in self.files[0].ids if all(id in each for each in self.files)]
        if self.ids:
            for model, files in zip(models, self.files, strict=True):
                model.check(files)

    def batches(self, captions_per_video: int) -> Iterator[tuple[list[str], list[Inputs]]]:
        size = max(1, BATCH_CAPTIONS // captions_per_video)
        for first in tqdm(range(0, len(self.ids), size), "Captioning", unit="batch", disable=None):
            ids = self.ids[first : first + size]
            yield ids, [files.read(ids) for files in self.files]


def caption_split(
    members: Sequence[Member],
    settings: DecodingSettings,
    captions: Path,
    seeds: Path,
    details: Path,
    device: torch.device,
) -> None:
    """Write the ensemble's captions, each member's own, and the details of the search."""
    split = EnsembleOnSplit(members, device)
    ensemble = split.ensemble
    found: dict[str, Details] = {}
    own: dict[str, dict[str, str]] = {member.label: {} for member in members}
    with flushed_denormals():
        for ids, inputs in split.batches(settings.beam):
            memories = ensemble.encode(inputs)
            ranked = ensemble.rank(memories, settings)
            attention = ensemble.attention(memories, [each[0] for each in ranked])
            for row, id in enumerate(ids):
                weights = [None if each is None else each[row] for each in attention]
                found[id] = _details(split, id, ranked[row], weights)
            for member, model, memory in zip(members, ensemble.models, memories, strict=True):
                alone = Ensemble([model]).rank([memory], settings) if len(members) > 1 else ranked
                own[member.label].update(zip(ids, (each[0].caption for each in alone), strict=True))
    save_details(details, found)
    save_seed_captions(seeds, own)
    save_captions(captions, {id: each.ranked[0][0] for id, each in found.items()})


def sample_split(
    member: Member, count: int, seed: int, device: torch.device
) -> dict[str, list[str]]:
    """`count` sampled captions for each video."""
    split = EnsembleOnSplit([member], device)
    generator = torch.Generator(device).manual_seed(seed)
    samples: dict[str, list[str]] = {}
    with flushed_denormals():
        for ids, inputs in split.batches(count):
            samples.update(zip(ids, split.ensemble.sample(inputs, count, generator), strict=True))
    return samples


def _details(
    split: EnsembleOnSplit, id: str, ranked: Sequence[Ranked], attention: Sequence[Tensor | None]
) -> Details:
    """Attention is averaged over the members whose rows lie at the same times as the first's."""
    best = [(each.caption, round(each.score, 4)) for each in ranked]
    words = [split.ensemble.vocabulary.tokens[token] for token in ranked[0].tokens]
    looks = [
        (files.features.times(id), weights)
        for files, weights in zip(split.files, attention, strict=True)
        if files.features and weights is not None
    ]
    if not looks:
        return Details(best, words)
    clock = looks[0][0]
    alike = [w[: len(words), : len(clock)] for times, w in looks if np.array_equal(times, clock)]
    mean = torch.stack(alike).mean(dim=0).double().round(decimals=3)
    return Details(best, words, mean.tolist(), clock.round(3).tolist())
