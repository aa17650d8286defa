"""A bundle in memory, which captions one file at a time. `vidcap.load` makes one."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidcap.bundle.features import FeatureReader, Sets, check_range
from vidcap.bundle.folder import Bundle
from vidcap.bundle.manifest import MANIFEST, broken
from vidcap.config.training import DecodingSettings
from vidcap.entities.tagger import load_tagger
from vidcap.errors import VidcapError
from vidcap.features.file import Rows, align
from vidcap.files.devices import choose_device
from vidcap.loop.devices import flushed_denormals
from vidcap.loop.masked import Inputs, pad
from vidcap.models.trained import load_model
from vidcap.search.consensus import Consensus
from vidcap.search.ensemble import Ensemble
from vidcap.search.neighbours import Neighbours

File = str | PathLike[str]
SHORTEST_TAIL = 0.25  # Of an interval. A shorter last piece joins the one before it.


@dataclass(frozen=True)
class Description:
    start: float | None
    end: float | None
    # The best first. A score is log-probability / length ** length_penalty, or for a consensus
    # system the expected reward.
    best: list[tuple[str, float]]
    entities: list[tuple[str, float]]  # Those over the tagger's threshold, the likeliest first.

    @property
    def caption(self) -> str:
        return self.best[0][0]


class VideoCaptioner:
    """A file is a video or, for a system on imported features, a .npy array.

    If the system reads further imported sets, `features` gives their arrays by name.
    """

    def __init__(self, bundle: Path, device: str = "auto", trust_code: bool = False) -> None:
        opened = Bundle(bundle, trust_code)
        folder, self._manifest = opened.folder, opened.manifest
        self._device = on = choose_device(device)
        self._reader = FeatureReader(opened, on)
        members = self._manifest.members
        self._taggers = {name: load_tagger(folder / name, on) for name in self._manifest.taggers}
        self._models = [load_model(folder / m.model, on, trust_code=trust_code) for m in members]
        for member, model in zip(members, self._models, strict=True):
            tagged = self._taggers[member.tagger].entities if member.tagger else ()
            unfed = "features" in model.widths and not member.features
            if unfed or model.entities not in ((), tagged):
                raise broken(folder / MANIFEST, f"model {member.label} is not given its inputs")

        self._system: Consensus | Ensemble
        if consensus := self._manifest.consensus:
            neighbours = Neighbours.load(folder / consensus.neighbours)
            self._system = Consensus(neighbours, self._models, opened.judge(on))
        else:
            self._system = Ensemble(self._models, [member.label for member in members])

    def caption(
        self,
        path: File,
        start: float | None = None,
        end: float | None = None,
        *,
        features: Mapping[str, File] | None = None,
    ) -> str:
        """The caption of a file, or of its part from `start` to `end` seconds."""
        return self.describe(path, start, end, features=features).caption

    def describe(
        self,
        path: File,
        start: float | None = None,
        end: float | None = None,
        *,
        beam: int | None = None,
        features: Mapping[str, File] | None = None,
    ) -> Description:
        """The best captions, at most `beam` (the bundle's own unless given), and the entities."""
        decoding = self._manifest.decoding
        if beam is not None:
            if beam < 1:
                raise VidcapError(f"The beam is {beam}. Give 1 or more.")
            decoding = decoding.model_copy(update={"beam": beam})
        path = Path(path)
        sets = self._reader.read(path, start, end, _paths(features))
        scores = {}
        for name, tagger in self._taggers.items():
            rows = _joined(path, sets, self._manifest.tagger_features, tagger.width)
            scores[name] = tagger(pad([rows]).to(self._device)).cpu().numpy()  # (1, C)

        inputs: list[Inputs] = []
        for member, model in zip(self._manifest.members, self._models, strict=True):
            own = {}
            if width := model.widths.get("features"):
                own["features"] = pad([_joined(path, sets, member.features, width)])
            if member.tagger and model.entities:
                own["entities"] = pad([scores[member.tagger]])
            inputs.append(own)
        best = self._search(path, sets, inputs, decoding)
        return Description(start, end, best, self._entities(scores))

    def timeline(
        self,
        path: File,
        every: float,
        start: float | None = None,
        end: float | None = None,
        *,
        beam: int | None = None,
        features: Mapping[str, File] | None = None,
    ) -> Iterator[Description]:
        """A description of each `every` seconds, as soon as it is ready."""
        check_range(start, end)
        if not 0.001 <= every < math.inf:
            raise VidcapError(f"The interval is {every} s. Give a millisecond or more.")
        first, last = start or 0.0, self._reader.length(Path(path), end, _paths(features))
        if last <= first:
            raise VidcapError(f"{path} ends at {last:.1f} s. Give an earlier start than {first} s.")
        count = max(1, math.ceil((last - first) / every - SHORTEST_TAIL))
        for span in pairwise([*(first + index * every for index in range(count)), last]):
            yield self.describe(path, *span, beam=beam, features=features)

    def _search(
        self, path: Path, sets: Sets, inputs: Sequence[Inputs], decoding: DecodingSettings
    ) -> list[tuple[str, float]]:
        if isinstance(self._system, Ensemble):
            with flushed_denormals():
                (ranked,) = self._system.rank(inputs, decoding)
            return [(each.caption, each.score) for each in ranked]
        assert self._manifest.consensus
        width = len(self._system.neighbours.mean)
        rows = _joined(path, sets, self._manifest.consensus.features, width)
        return self._system.choose(rows, inputs, decoding)

    def _entities(self, scores: Mapping[str, NDArray[np.float32]]) -> list[tuple[str, float]]:
        """By the mean over the taggers that know the entity."""
        votes = defaultdict(list)
        for name, tagger in self._taggers.items():
            for entity, score in zip(tagger.entities, scores[name][0].tolist(), strict=True):
                votes[entity].append((score, tagger.settings.threshold))
        means = {entity: np.mean(each, axis=0).tolist() for entity, each in votes.items()}
        found = [(entity, score) for entity, (score, least) in means.items() if score >= least]
        return sorted(found, key=lambda pair: -pair[1])


def _paths(features: Mapping[str, File] | None) -> dict[str, Path]:
    return {name: Path(file) for name, file in (features or {}).items()}


def _joined(path: Path, sets: Sets, names: Sequence[str], width: int) -> Rows:
    rows, _ = align([sets[name] for name in names])
    if rows.shape[1] != width:
        raise VidcapError(
            f"{path}: its features ({' + '.join(names)}) are {rows.shape[1]} wide, and the bundle "
            f"reads {width}. Give the features that it was trained on."
        )
    return rows
