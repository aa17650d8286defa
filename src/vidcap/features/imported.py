"""Features that the user already has: `.npy` files in a folder or a zip, or one HDF5 file."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Clip
from vidcap.corpus.locate import locate_videos
from vidcap.corpus.names import base_name, is_hidden, normal_name, without_extension
from vidcap.errors import VidcapError
from vidcap.features.arrays import clip_rows
from vidcap.features.file import Rows, Times, write_features

_NPY = (".npy",)
_UNREADABLE = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class _Arrays:
    places: dict[str, str]  # Where each clip's array is, under the path, by clip id.
    read: Callable[[str], NDArray[Any]]


def import_features(clips: Iterable[Clip], settings: FeatureSettings, output: Path) -> None:
    """Check the clips' arrays under `settings.path`, and write them as one feature file."""
    if settings.path is None:
        raise VidcapError("These features have a `backbone` and no `path`. Extract them instead.")
    clips, path = list(clips), Path(settings.path).expanduser()

    def items(arrays: _Arrays) -> Iterator[tuple[str, Rows, Times]]:
        first: tuple[Path, int] | None = None
        for clip in tqdm(clips, "Importing", unit="video", disable=None):
            place = path / arrays.places[clip.id]
            with _reading(place):
                array = arrays.read(arrays.places[clip.id])
            rows, times = clip_rows(array, place, settings, clip.start, clip.end)
            first = first or (place, rows.shape[1])
            if rows.shape[1] != first[1]:
                raise VidcapError(
                    f"{place}: the features are {rows.shape[1]} wide, and those in {first[0]} "
                    f"{first[1]}. Make them all with one network."
                )
            yield clip.id, rows, times

    with _open(clips, path) as arrays:
        if absent := list(dict.fromkeys(c.video for c in clips if c.id not in arrays.places)):
            raise VidcapError(
                f"{path} has no features for {len(absent)} of the videos: {', '.join(absent[:5])}"
                f"{', ...' * (len(absent) > 5)}. Add them, or take those out of the annotations."
            )
        write_features(output, items(arrays))


def feature_files(clips: Iterable[Clip], path: Path) -> list[Path]:
    """The files that importing these clips would read."""
    _require(path)
    return sorted(set(locate_videos(clips, path, _NPY).paths.values())) if path.is_dir() else [path]


def read_feature_array(
    path: Path, settings: FeatureSettings, start: float | None = None, end: float | None = None
) -> tuple[Rows, Times]:
    """One `.npy` file's rows and times, as importing would give them."""
    _require(path)
    with _reading(path):
        array = _read_npy(path.open("rb"))
    return clip_rows(array, path, settings, start, end)


@contextmanager
def _open(clips: Sequence[Clip], path: Path) -> Iterator[_Arrays]:
    _require(path)
    if path.is_dir():
        files = locate_videos(clips, path, _NPY).paths
        places = {id: str(file.relative_to(path)) for id, file in files.items()}
        yield _Arrays(places, lambda name: _read_npy((path / name).open("rb")))
    elif h5py.is_hdf5(path):
        with _reading(path):
            file = h5py.File(path, "r", locking=False)
        with file:
            with _reading(path):
                names = list(_datasets(file))
            yield _Arrays(_match(clips, names, path), lambda name: _read_hdf5(file[name]))
    elif zipfile.is_zipfile(path):
        with _reading(path):
            archive = zipfile.ZipFile(path)
        with archive:
            names = [name for name in archive.namelist() if name.lower().endswith(_NPY)]
            names = [name for name in names if not is_hidden(base_name(name))]
            yield _Arrays(_match(clips, names, path), lambda name: _read_npy(archive.open(name)))
    else:
        raise VidcapError(
            f"{path} is neither a folder, a complete zip nor an HDF5 file. Set the features' "
            "`path` to a folder or zip of .npy files, or to an HDF5 file keyed by video."
        )


def _match(clips: Sequence[Clip], names: list[str], path: Path) -> dict[str, str]:
    """Match by the whole name or by its last parts, with or without extensions."""

    def stem(name: str) -> str:
        return without_extension(without_extension(normal_name(name), _NPY))

    whole, ending = defaultdict(list), defaultdict(list)
    for name in names:
        parts = stem(name).split("/")
        whole["/".join(parts)].append(name)
        for first in range(1, len(parts)):
            ending["/".join(parts[first:])].append(name)
    places = {}
    for clip in clips:
        found = whole.get(stem(clip.video)) or ending.get(stem(clip.video), [])
        if len(found) > 1:
            raise VidcapError(
                f'{path}: "{clip.video}" could be {found[0]} or {found[1]}. Keep one.'
            )
        if found:
            places[clip.id] = found[0]
    return places


def _datasets(group: Any, prefix: str = "") -> Iterator[str]:
    """Every name that leads to one array: a dataset, or a group that holds only one."""
    for name, item in group.items():
        is_group = isinstance(item, h5py.Group)
        if is_group:
            yield from _datasets(item, f"{prefix}{name}/")
        inner = list(item.values()) if is_group else [item]
        if len(inner) == 1 and isinstance(inner[0], h5py.Dataset):
            yield prefix + name


def _read_hdf5(item: Any) -> NDArray[Any]:
    return np.asarray(next(iter(item.values())) if isinstance(item, h5py.Group) else item)


def _read_npy(handle: IO[bytes]) -> NDArray[Any]:
    with handle:
        return np.lib.format.read_array(handle, allow_pickle=False)


def _require(path: Path) -> None:
    if not path.exists():
        raise VidcapError(f"{path} does not exist. Put the features there, or change their `path`.")


@contextmanager
def _reading(place: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise VidcapError(
            f"{place} can't be read as features ({error}). Replace it with a whole file, that "
            "holds plain arrays of numbers."
        ) from error
