"""The stage that captions another dataset's split with a bundle, from features to files."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import torch

from vidcap.bundle.folder import Bundle
from vidcap.config.training import DecodingSettings
from vidcap.entities.tagging import tag_split
from vidcap.errors import VidcapError
from vidcap.search.consensus_split import consensus_split
from vidcap.search.split import Member, caption_split


def caption_with_bundle(
    bundle: Path,
    features: Mapping[str, Path],  # The split's file for each of the bundle's feature sets.
    captions: Path,
    seeds: Path,
    details: Path,
    device: torch.device,
    trust_code: bool = False,
    decoding: DecodingSettings | None = None,  # In place of the bundle's.
) -> None:
    """Write what `caption_split` writes. No backbone is loaded, so none needs to be trusted."""
    opened = Bundle(bundle, trust_code)
    folder, manifest = opened.folder, opened.manifest
    if missing := manifest.features.keys() - features.keys():
        raise VidcapError(f'{bundle} reads the features "{min(missing)}". Give them a file.')

    def files(names: tuple[str, ...]) -> list[Path]:
        return [features[name] for name in names]

    with tempfile.TemporaryDirectory() as scratch:
        scores = {tagger: Path(scratch, f"{n}.h5") for n, tagger in enumerate(manifest.taggers)}
        for tagger, output in scores.items():
            tag_split(folder / tagger, files(manifest.tagger_features), output, device)
        members = [
            Member(m.label, folder / m.model, files(m.features), scores.get(m.tagger or ""))
            for m in manifest.members
        ]
        rest = (members, decoding or manifest.decoding, captions, seeds, details, device)
        if consensus := manifest.consensus:
            neighbours = folder / consensus.neighbours
            consensus_split(neighbours, files(consensus.features), *rest, opened.judge(device))
        else:
            caption_split(*rest)
