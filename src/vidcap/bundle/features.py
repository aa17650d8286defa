"""One file's features, for each of a bundle's sets, as the pipeline would have made them."""

import logging
import math
from collections.abc import Mapping
from pathlib import Path

import torch

from vidcap.bundle.folder import Bundle
from vidcap.errors import VidcapError
from vidcap.features.arrays import ARRAY_SUFFIXES
from vidcap.features.encoder import VideoEncoder
from vidcap.features.file import Rows, Times
from vidcap.features.imported import read_feature_array
from vidcap.systems.system import ClipFeatures
from vidcap.video.reader import duration

logger = logging.getLogger(__name__)

Sets = dict[str, tuple[Rows, Times]]


class FeatureReader:
    """`path` is a video if any set has a backbone. If none has, it is an imported set's array.

    `arrays` has the files of the other imported sets, by name.
    """

    def __init__(self, bundle: Bundle, device: torch.device) -> None:
        self._imported = bundle.manifest.imported
        self._settings = {name: bundle.feature_settings(name) for name in bundle.manifest.features}
        self._encoders = {
            name: VideoEncoder(settings, device)
            for name, settings in self._settings.items()
            if settings.backbone
        }
        self._warned = False

    @property
    def reads_videos(self) -> bool:
        return bool(self._encoders)

    def read(
        self, path: Path, start: float | None, end: float | None, arrays: Mapping[str, Path]
    ) -> ClipFeatures:
        check_range(start, end)
        sets = {
            name: read_feature_array(file, self._settings[name], start, end)
            for name, file in self._arrays(path, arrays).items()
        }
        sets |= {name: encoder(path, start, end) for name, encoder in self._encoders.items()}
        self._warn_if_cut(path, sets, math.inf if end is None else end - (start or 0))
        return ClipFeatures(str(path), sets)

    def length(self, path: Path, limit: float | None, arrays: Mapping[str, Path]) -> float:
        """In seconds, up to `limit`. A header's length may be absent, or that of the sound."""
        files = self._arrays(path, arrays)
        limit = math.inf if limit is None else limit
        if self.reads_videos:
            length = duration(path, limit)
        else:
            name = next(name for name in files if name not in arrays)
            whole = self._settings[name].model_copy(update={"frames": None})
            length = len(read_feature_array(path, whole)[0]) / whole.fps
        return min(length, limit)

    def _arrays(self, path: Path, given: Mapping[str, Path]) -> dict[str, Path]:
        names = ", ".join(self._imported) or "none"
        if unknown := given.keys() - set(self._imported):
            raise VidcapError(
                f'The bundle has no imported features "{min(unknown)}". It has: {names}.'
            )
        if self.reads_videos and path.suffix.lower() in ARRAY_SUFFIXES:
            raise VidcapError(f"{path}: this bundle makes features from videos. Give the video.")
        missing = [name for name in self._imported if name not in given]
        files = dict(given)
        if not self.reads_videos:
            if path.suffix.lower() not in ARRAY_SUFFIXES:
                raise VidcapError(
                    f"{path}: this bundle was trained on imported features ({names}), so it "
                    f"can't read videos. Give a .npy file of features made in the same way, or "
                    "train a system on features that have a `backbone`."
                )
            if not missing:
                raise VidcapError(f"{path}: every feature set has another file. Leave one out.")
            files[missing.pop(0)] = path
        if missing:
            raise VidcapError(
                f'{path}: this bundle also reads the imported features "{missing[0]}". Give them '
                f"with --features {missing[0]}=FOLDER, or in Python with `features`."
            )
        return files

    def _warn_if_cut(self, path: Path, sets: Sets, asked: float) -> None:
        for name, (rows, times) in sets.items():
            settings = self._settings[name]
            seen = times[-1] + 1 / settings.fps
            full = settings.sampling == "first" and len(rows) == settings.frames
            if full and asked > seen + 1 / settings.fps and not self._warned:
                self._warned = True
                logger.warning(
                    "%s: this bundle reads only about the first %.0f s of a clip. For the rest of "
                    "a long video, give a time range, or use --every.",
                    path,
                    seen,
                )


def check_range(start: float | None, end: float | None) -> None:
    first = start or 0
    if not (0 <= first < math.inf and (end is None or first < end < math.inf)):
        raise VidcapError(
            f"There is no time range from {first} s to {'the end' if end is None else f'{end} s'}. "
            "Give a start of 0 or more, and a later end."
        )
