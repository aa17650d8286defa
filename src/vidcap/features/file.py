"""One split's features as an HDF5 file, and several such files aligned in time.

All videos' rows lie end to end in `rows` (N, D), with their seconds in `times` (N,). The video
`ids[i]` has rows `offsets[i]` to `offsets[i + 1]`.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.formats import Format, damaged

Rows = NDArray[np.float32]  # (T, D)
Times = NDArray[np.float64]  # (T,), in seconds from the clip's start
_FEATURES = Format("features", 1)
_CHUNK_ROWS = 8  # A chunk is read whole, to check its sum.


def write_features(path: Path, items: Iterable[tuple[str, NDArray[Any], NDArray[Any]]]) -> None:
    """Write (id, rows, times) items, holding one video's rows in memory at a time."""
    ids: list[str] = []
    offsets, all_times = [0], [np.empty(0)]
    with atomic_path(path) as scratch, _create(scratch) as file:
        stored = None
        for id, rows, times in items:
            if rows.ndim != 2 or not rows.size or times.shape != rows.shape[:1]:
                raise VidcapError(
                    f'{path}: "{id}" has features of shape {rows.shape} and times of shape '
                    f"{times.shape}. Give (rows, width) and (rows,), with at least one row."
                )
            width = rows.shape[1]
            if stored is None:
                layout = {"maxshape": (None, width), "chunks": (_CHUNK_ROWS, width)}
                stored = file.create_dataset("rows", (0, width), "f4", fletcher32=True, **layout)
            if width != stored.shape[1]:
                raise VidcapError(
                    f'{path}: the features of "{id}" are {width} wide, and those of "{ids[0]}" '
                    f"{stored.shape[1]}. Make them all with one backbone."
                )
            ids.append(id)
            offsets.append(offsets[-1] + len(rows))
            all_times.append(times)
            stored.resize(offsets[-1], axis=0)
            stored[offsets[-2] :] = rows
        if stored is None:
            file.create_dataset("rows", (0, 0), "f4")
        file.create_dataset("ids", data=ids, dtype=h5py.string_dtype())
        file.create_dataset("offsets", data=offsets, fletcher32=True)
        file.create_dataset("times", data=np.concatenate(all_times), fletcher32=bool(ids))
        file.attrs.update(_FEATURES.header)


@contextmanager
def _create(path: Path) -> Iterator[Any]:
    # HDF5's locks fail on NFS, and aren't needed: a file has one writer and is then renamed.
    # With no chunk cache, a full disk shows at the write, where it can still be handled.
    try:
        with h5py.File(path, "w", locking=False, rdcc_nbytes=0) as file:
            yield file
    except (OSError, RuntimeError) as error:
        if found := re.search(r"errno = (\d+)", str(error)):  # HDF5 gives it only as text.
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from error
        raise


class FeatureFile:
    """Reads a video's rows from disk when they are asked for. A file of no videos has width 0."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise VidcapError(f"{path} does not exist. Check the path, or build it first.")
        try:
            file = h5py.File(path, "r", locking=False, rdcc_nbytes=0)
            _FEATURES.check(path, dict(file.attrs))
            self.ids: tuple[str, ...] = tuple(file["ids"].asstr()[:])
            offsets = file["offsets"][:].tolist()
            self._times: Times = file["times"][:]
            self._rows = file["rows"]
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            raise damaged(path, error) from error
        self.width: int = self._rows.shape[1]
        self._spans = dict(zip(self.ids, map(slice, offsets, offsets[1:]), strict=True))

    def __contains__(self, id: object) -> bool:
        return id in self._spans

    def read(self, id: str) -> Rows:
        try:
            rows: Rows = self._rows[self._span(id)]
        except OSError as error:
            raise damaged(self.path, error) from error
        return rows

    def times(self, id: str) -> Times:
        return self._times[self._span(id)].copy()

    def _span(self, id: str) -> slice:
        if id not in self._spans:
            raise VidcapError(f'{self.path} has no features for "{id}". See the data report.')
        return self._spans[id]


class JoinedFeatures:
    """Several feature sets side by side, for the videos that all of them have."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files = [FeatureFile(path) for path in paths]
        self.ids = tuple(id for id in self.files[0].ids if id in self)
        self.width = sum(file.width for file in self.files)

    def __contains__(self, id: object) -> bool:
        return all(id in file for file in self.files)

    def read(self, id: str) -> Rows:
        return align([(file.read(id), file.times(id)) for file in self.files])[0]

    def times(self, id: str) -> Times:
        return max((file.times(id) for file in self.files), key=len)


def align(sets: Sequence[tuple[Rows, Times]]) -> tuple[Rows, Times]:
    """Beside each row of the longest set, put every other set's row that is nearest in time."""
    if len(sets) == 1:
        return sets[0]
    clock = max((times for _, times in sets), key=len)
    nearest = [rows[np.searchsorted((times[:-1] + times[1:]) / 2, clock)] for rows, times in sets]
    return np.concatenate(nearest, axis=1), clock
