"""The stage that captions every video of a split by consensus, from files to files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from vidcap.config.training import DecodingSettings
from vidcap.entailment.cident import Judge
from vidcap.features.file import JoinedFeatures
from vidcap.metrics.captions import save_captions, save_seed_captions
from vidcap.search.consensus import Consensus
from vidcap.search.details import Details, save_details
from vidcap.search.neighbours import Neighbours

if TYPE_CHECKING:
    import torch

    from vidcap.search.split import EnsembleOnSplit, Member


def consensus_split(
    neighbours: Path,
    features: Sequence[Path],  # The split's, of the sets that `neighbours` was built from.
    members: Sequence["Member"],  # None for a baseline.
    settings: DecodingSettings,
    captions: Path,
    seeds: Path,
    details: Path,
    device: "torch.device | str" = "auto",
    judge: Judge | None = None,
) -> None:
    """Write the chosen captions, each member's own by beam search, and the runners-up."""
    joined = JoinedFeatures(features)
    splits = [_opened(member, device) for member in members]
    models = [split.ensemble.models[0] for split in splits]
    files = [split.files[0] for split in splits]
    consensus = Consensus(Neighbours.load(neighbours), models, judge)

    found = {}
    ids = [id for id in joined.ids if all(id in each for each in files)]
    for id in tqdm(ids, "Choosing captions", unit="video", disable=None):
        choices = consensus.choose(joined.read(id), [each.read([id]) for each in files], settings)
        ranked = [(caption, round(score, 4)) for caption, score in choices]
        found[id] = Details(ranked, words=ranked[0][0].split())
    own = {
        member.label: {id: caption for id, caption in _own(split, settings) if id in found}
        for member, split in zip(members, splits, strict=True)
    }
    save_details(details, found)
    save_seed_captions(seeds, own)
    save_captions(captions, {id: each.ranked[0][0] for id, each in found.items()})


def _opened(member: "Member", device: "torch.device | str") -> "EnsembleOnSplit":
    from vidcap.files.devices import choose_device
    from vidcap.search.split import EnsembleOnSplit

    return EnsembleOnSplit([member], choose_device(device) if isinstance(device, str) else device)


def _own(split: "EnsembleOnSplit", settings: DecodingSettings) -> list[tuple[str, str]]:
    return [
        (id, ranked[0].caption)
        for ids, inputs in split.batches(settings.beam)
        for id, ranked in zip(ids, split.ensemble.rank(inputs, settings), strict=True)
    ]
