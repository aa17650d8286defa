"""A tagger's score for every entity and video of one split, as an HDF5 file."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.formats import Format, damaged

_SCORES = Format("entity_scores", 1)


def write_scores(
    path: Path, entities: Sequence[str], items: Iterable[tuple[str, NDArray[np.float32]]]
) -> None:
    """Write (video id, scores (C,)) pairs as they come."""
    width, ids = len(entities), []
    with (
        atomic_path(path) as scratch,
        scratch.open("w+b") as stream,  # Python does the writing, so a full disk is an OSError.
        h5py.File(stream, "w", rdcc_nbytes=0) as file,
    ):
        file.attrs.update(_SCORES.header)
        scores = file.create_dataset(
            "scores", (0, width), "f4", maxshape=(None, width), chunks=(1, width), fletcher32=True
        )
        for video, row in items:
            ids.append(video)
            scores.resize(len(ids), axis=0)
            scores[-1] = row
        for name, strings in (("entities", entities), ("ids", ids)):
            file.create_dataset(name, data=list(strings), dtype=h5py.string_dtype())


class EntityScores:
    """Reads a video's scores from disk when they are asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise VidcapError(f"{path} does not exist. Check the path, or build it first.")
        try:
            file = h5py.File(path, "r", locking=False)
            _SCORES.check(path, file.attrs)
            self.entities: tuple[str, ...] = tuple(file["entities"].asstr()[:])
            self.ids: tuple[str, ...] = tuple(file["ids"].asstr()[:])
            self._scores = file["scores"]
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            raise damaged(path, error) from error
        self._rows = {video: row for row, video in enumerate(self.ids)}

    def __contains__(self, video: object) -> bool:
        return video in self._rows

    def read(self, video: str) -> NDArray[np.float32]:
        """One score in 0..1 for each of `entities`."""
        if video not in self._rows:
            raise VidcapError(f'{self.path} has no scores for "{video}". Delete it and rerun.')
        try:
            return np.asarray(self._scores[self._rows[video]])  # (C,)
        except OSError as error:
            raise damaged(self.path, error) from error
