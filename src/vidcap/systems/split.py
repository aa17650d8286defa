"""The stages that run a system on every video of a split, and the details that they leave."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tqdm import tqdm

from vidcap.errors import VidcapError
from vidcap.features.file import JoinedFeatures
from vidcap.files.formats import Format, damaged
from vidcap.metrics.captions import save_captions, save_seed_captions
from vidcap.systems.stored import SystemFiles, load_members, open_system
from vidcap.systems.system import ClipFeatures, Description

BATCH_CAPTIONS = 160  # Decoded side by side.
_DETAILS = Format("caption_details", 1)


@dataclass(frozen=True)
class Details:
    """What a system found beyond a video's best caption."""

    ranked: list[tuple[str, float]]  # The n best captions with their scores, the best first.
    words: list[str] = field(default_factory=list)  # These three are its `Attention`.
    attention: list[list[float]] | None = None
    times: list[float] | None = None

    @classmethod
    def of(cls, found: Description) -> "Details":
        ranked = [(caption, round(score, 4)) for caption, score in found.best]
        if (look := found.attention) is None:
            return cls(ranked, found.caption.split())
        return cls(ranked, look.tokens, look.weights, look.times)


def caption_split(
    files: SystemFiles,
    features: Mapping[str, Path],  # The split's file of each set that the system reads.
    captions: Path,
    seeds: Path,
    details: Path,
    device: str = "auto",
    verdicts: Path | None = None,
) -> None:
    """Write the system's captions, each member's own, and the details."""
    found: dict[str, Description] = {}
    with open_system(files, device, verdicts) as system:
        for ids, batch in split_batches(files.feature_sets, features, files.decoding.beam):
            found.update(zip(ids, system.describe(batch, files.decoding, True), strict=True))
    own = {name: {id: each.by_member[name] for id, each in found.items()} for name in system.labels}
    save_details(details, {id: Details.of(each) for id, each in found.items()})
    save_seed_captions(seeds, own)
    save_captions(captions, {id: each.caption for id, each in found.items()})


def sample_split(
    files: SystemFiles, features: Mapping[str, Path], count: int, seed: int, device: str
) -> dict[str, list[str]]:
    """`count` captions for each video, drawn from the system's models."""
    from vidcap.loop.devices import flushed_denormals
    from vidcap.systems.ensemble import Ensemble

    ensemble = Ensemble(load_members(files, device))
    generator = ensemble.generator(seed)
    samples: dict[str, list[str]] = {}
    with flushed_denormals():
        for ids, batch in split_batches(files.feature_sets, features, count):
            drawn = ensemble.sample(ensemble.encode(batch), count, generator)
            samples.update(zip(ids, drawn, strict=True))
    return samples


def save_details(path: Path, details: Mapping[str, Details]) -> None:
    _DETAILS.write(path, {"videos": {id: asdict(each) for id, each in details.items()}})


def load_details(path: Path) -> dict[str, Details]:
    try:
        return {
            id: Details(**{**each, "ranked": [tuple(pair) for pair in each["ranked"]]})
            for id, each in _DETAILS.read(path)["videos"].items()
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise damaged(path, repr(error)) from error


def split_batches(
    names: Sequence[str], features: Mapping[str, Path], captions_per_video: int
) -> Iterator[tuple[tuple[str, ...], list[ClipFeatures]]]:
    """The videos that have all of the named feature sets."""
    if missing := set(names) - features.keys():
        raise VidcapError(f'The system reads the features "{min(missing)}". Give them a file.')
    split = JoinedFeatures([features[name] for name in names])
    files = dict(zip(names, split.files, strict=True))
    place = ", ".join(str(features[name]) for name in names)

    def read(id: str) -> ClipFeatures:
        return ClipFeatures(place, {name: (f.read(id), f.times(id)) for name, f in files.items()})

    size = max(1, BATCH_CAPTIONS // captions_per_video)
    for first in tqdm(range(0, len(split.ids), size), "Captioning", unit="batch", disable=None):
        ids = split.ids[first : first + size]
        yield ids, [read(id) for id in ids]
