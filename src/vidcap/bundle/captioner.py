"""A bundle in memory, which captions one file at a time. `vidcap.load` makes one."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from os import PathLike
from pathlib import Path

from vidcap.bundle.features import FeatureReader, check_range
from vidcap.bundle.folder import Bundle
from vidcap.errors import VidcapError
from vidcap.files.devices import choose_device
from vidcap.systems.system import Description

File = str | PathLike[str]
SHORTEST_TAIL = 0.25  # Of an interval. A shorter last piece joins the one before it.


class VideoCaptioner:
    """A file is a video or, for a system on imported features, a .npy array.

    If the system reads further imported sets, `features` gives their arrays by name.
    """

    def __init__(self, bundle: Path, device: str = "auto", trust_code: bool = False) -> None:
        opened = Bundle(bundle, trust_code)
        self._decoding = opened.manifest.decoding
        self._reader = FeatureReader(opened, choose_device(device))
        self._system = opened.load(device)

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
        decoding = self._decoding
        if beam is not None:
            if beam < 1:
                raise VidcapError(f"The beam is {beam}. Give 1 or more.")
            decoding = decoding.model_copy(update={"beam": beam})
        clip = self._reader.read(Path(path), start, end, _paths(features))
        return replace(self._system.describe([clip], decoding)[0], start=start, end=end)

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


def _paths(features: Mapping[str, File] | None) -> dict[str, Path]:
    return {name: Path(file) for name, file in (features or {}).items()}
