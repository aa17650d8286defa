"""Finding each video's array among other people's files. No pickle is run.

A video's array is in a file of its own, or in a collection: a zip of such files, a file keyed by
video, or one stack of all the videos' arrays beside their ids.
"""

import io
import json
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pickle import PickleError
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError

from vidcap.corpus.names import is_hidden
from vidcap.errors import VidcapError
from vidcap.files.archives import DAMAGE
from vidcap.video.find import video_files
from vidcap.video.locate import match_names, name_stem

ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".safetensors", ".h5", ".hdf5")
_MOST_COLLECTIONS = 32  # More files than this in a folder are single videos'.
_IDS = re.compile(r"(ids?|names?|videos?|keys|files|paths?|list)$", re.IGNORECASE)
_NOTES = re.compile(r"_(fps|timestamps_ms)\.npy$")  # The video_features extractor writes these.
_UNREADABLE = (
    OSError,
    ValueError,
    LookupError,
    RuntimeError,
    PickleError,
    SafetensorError,
    *DAMAGE,
)
_Loaders = Iterator[tuple[str, Callable[[], NDArray[Any]]]]


@dataclass(frozen=True)
class Array:
    place: Path  # For messages. It may lead into a file.
    load: Callable[[], NDArray[Any]]

    def read(self) -> NDArray[Any]:
        with _reading(self.place):
            return self.load()


def read_array(path: Path) -> NDArray[Any]:
    """The array in one video's file."""
    _require(path)
    with _reading(path), ExitStack() as stack:
        return _only_array(_open(path, path.name, stack))


def array_files(folder: Path) -> list[Path]:
    return [file for file in video_files(folder, ARRAY_SUFFIXES) if not _NOTES.search(file.name)]


def own_files(videos: Sequence[str], folder: Path) -> dict[str, Path]:
    """The file of each video that has one in the folder. A .npy goes before other kinds."""
    names = [file.relative_to(folder).as_posix() for file in array_files(folder)]
    found = _match(videos, [name for name in names if name.lower().endswith(".npy")], folder)
    others = [name for name in names if not name.lower().endswith(".npy")]
    found |= _match([video for video in videos if video not in found], others, folder)
    return {video: folder / found[video] for video in videos if video in found}


def holders(videos: Sequence[str], path: Path) -> list[Path]:
    """The files that `open_arrays` may read. None is opened."""
    own, collections = _find(videos, path)
    lists = [ids for file in collections for ids in _id_lists(file)]
    return list(dict.fromkeys([*own.values(), *collections, *lists]))


@contextmanager
def open_arrays(videos: Sequence[str], path: Path) -> Iterator[dict[str, Array]]:
    """Every video's array, ready to be read."""
    own, collections = _find(videos, path)
    arrays = {video: Array(file, partial(read_array, file)) for video, file in own.items()}
    with ExitStack() as stack:
        inside = {}
        for file in collections:
            with _reading(file):
                for name, load in _collection(file, stack):
                    key = (file.relative_to(path) / name.lstrip("/")).as_posix()
                    inside[key] = Array(path / key, load)
        rest = [video for video in videos if video not in arrays]
        arrays |= {video: inside[name] for video, name in _match(rest, inside, path).items()}
        if absent := list(dict.fromkeys(video for video in videos if video not in arrays)):
            raise _absent(absent, path, list(inside))
        yield arrays


def _find(videos: Sequence[str], path: Path) -> tuple[dict[str, Path], list[Path]]:
    _require(path)
    if not path.is_dir():
        return {}, [path]
    own = own_files(videos, path)
    if own.keys() >= set(videos):
        return own, []
    others = [] if own else array_files(path)
    return own, video_files(path, [".zip"]) + (others if len(others) <= _MOST_COLLECTIONS else [])


def _match(videos: Sequence[str], names: Iterable[str], path: Path) -> dict[str, str]:
    """By name or, if no video has one, by name less an ending that most share, such as _rgb."""
    stems = {name: name_stem(name, ARRAY_SUFFIXES) for name in names}
    if not (videos and stems):
        return {}
    if found := match_names(videos, stems, path, ARRAY_SUFFIXES):
        return found
    endings = Counter(
        ending for stem in stems.values() for ending in re.findall(r"(?=([-_.][^/]*$))", stem)
    )
    for ending in sorted((e for e, count in endings.items() if 2 * count > len(stems)), key=len):
        bare = {n: name_stem(s[: -len(ending)]) for n, s in stems.items() if s.endswith(ending)}
        rivals = {re.sub(r"[-_.][^-_./]*$", "", s) for n, s in stems.items() if n not in bare}
        # A number alone counts a video's parts, and a rival is a second kind of features.
        is_label = re.search("[a-zA-Z]", ending) and rivals.isdisjoint(bare.values())
        if is_label and (found := match_names(videos, bare, path, ARRAY_SUFFIXES)):
            return found
    return {}


def _collection(file: Path, stack: ExitStack) -> _Loaders:
    if not (file.name.lower().endswith(ARRAY_SUFFIXES) or h5py.is_hdf5(file)):
        if not zipfile.is_zipfile(file):
            raise VidcapError(
                f"{file} is neither a folder, a complete zip nor a file of arrays. Set the "
                f"features' `path` to one; arrays are read from {', '.join(ARRAY_SUFFIXES)}."
            )
        archive = stack.enter_context(zipfile.ZipFile(file))
        for name in archive.namelist():
            is_array = name.lower().endswith(ARRAY_SUFFIXES) and not _NOTES.search(name)
            if is_array and not is_hidden(Path(name).name):
                yield name, partial(_member, archive, name)
    elif isinstance(content := _open(file, file.name, stack), Mapping):
        yield from _entries(content, "")
    else:
        lists = [ids for ids in map(_read_ids, _id_lists(file)) if (len(ids),) == content.shape[:1]]
        if len(lists) == 1:
            yield from _unstacked(lists[0], content, "")


def _member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with ExitStack() as stack:
        return _only_array(_open(io.BytesIO(archive.read(name)), name, stack))


def _open(file: Path | io.BytesIO, name: str, stack: ExitStack) -> Any:
    """An array, or a mapping that holds arrays and further mappings."""
    suffix = Path(name).suffix.lower()
    if suffix in (".pt", ".pth"):
        import torch

        return _from_torch(torch.load(file, "cpu", weights_only=True))
    if suffix == ".safetensors":
        import safetensors.torch  # NumPy has no bfloat16.

        data = file.read_bytes() if isinstance(file, Path) else file.getvalue()
        return _from_torch(safetensors.torch.load(data))
    if suffix not in (".npy", ".npz"):
        return stack.enter_context(h5py.File(file, "r", locking=False))
    content = np.load(file, "r" if isinstance(file, Path) else None, allow_pickle=False)
    return stack.enter_context(content) if isinstance(content, np.lib.npyio.NpzFile) else content


def _from_torch(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _from_torch(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return np.array([_from_torch(item) for item in value])
    if hasattr(value, "detach"):
        value = (value.float() if value.is_floating_point() else value).detach()
    return np.asarray(value)


def _entries(group: Mapping[str, Any], prefix: str) -> _Loaders:
    lists = [group[name] for name in group if _IDS.search(name)]
    lists = [ids for ids in lists if getattr(ids, "ndim", 0) == 1 and ids.dtype.kind != "f"]
    if lists:
        ids = min(lists, key=lambda ids: ids.dtype.kind in "iu")  # Names go before numbers.
        stacks = {n: a for n, a in group.items() if getattr(a, "shape", ())[:1] == ids.shape}
        if any(array.ndim > 1 for array in stacks.values()):
            stacks = {n: a for n, a in stacks.items() if not re.search("mask|time", n.lower())}
            yield from _unstacked(ids[:], _only(stacks), prefix)
            return
    for name in group:
        yield prefix + name, partial(lambda name: _only_array(group[name]), name)
        if not isinstance(group, np.lib.npyio.NpzFile) and isinstance(group[name], Mapping):
            yield from _entries(group[name], f"{prefix}{name}/")


def _unstacked(ids: Iterable[Any], stack: Any, prefix: str) -> _Loaders:
    def load(indices: list[int]) -> NDArray[Any]:
        if stack.ndim == 2:  # A row for each time that the id is listed.
            return np.asarray(stack[indices])
        if len(indices) > 1:
            raise ValueError("its id is listed twice")
        rows = np.asarray(stack[indices[0]])
        used = np.flatnonzero(rows.reshape(len(rows), -1).any(1))  # Zeros pad the shorter videos.
        return rows[: used[-1] + 1] if used.size else rows

    places = defaultdict(list)
    for index, id in enumerate(ids):
        places[id.decode() if isinstance(id, bytes) else str(id)].append(index)
    return ((prefix + id, partial(load, indices)) for id, indices in places.items())


def _id_lists(stack: Path) -> list[Path]:
    """The files beside a bare stack that may name its videos: those that share its name, if any."""
    if stack.suffix.lower() not in (".npy", ".pt", ".pth"):
        return []
    files = sorted(f for f in stack.parent.iterdir() if f.suffix in (".txt", ".json", ".npy"))
    files = [f for f in files if f != stack and (_IDS.search(f.stem) or f.stem == stack.stem)]
    first_word = re.split(r"[-_.]", stack.name)[0]
    return [file for file in files if file.name.startswith(first_word)] or files


def _read_ids(file: Path) -> list[Any]:
    with _reading(file):
        if file.suffix == ".npy":
            return list(np.load(file, allow_pickle=False).flat)
        text = file.read_text("utf-8-sig")
        if file.suffix == ".txt":
            return [line.strip() for line in text.splitlines() if line.strip()]
        return ids if isinstance(ids := json.loads(text), list) else []


def _only_array(content: Any) -> NDArray[Any]:
    return np.array(_only(content) if isinstance(content, Mapping) else content)


def _only(arrays: Mapping[str, Any]) -> Any:
    """The features, among such notes as their rate or their times."""
    ranks = {name: min(getattr(array, "ndim", 0), 2) for name, array in arrays.items()}
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) != 1:
        raise ValueError(f"it holds {len(best)} arrays, not one: {', '.join(best[:5])}")
    return arrays[best[0]]


def _absent(videos: list[str], path: Path, names: list[str]) -> VidcapError:
    if path.is_dir():
        names = [*(file.relative_to(path).as_posix() for file in array_files(path)), *names]
    alike = [name for name in names if Path(name_stem(videos[0])).name in name]
    held = ", ".join((alike or names)[:3]) or "no arrays by name, and no stack with a list of ids"
    return VidcapError(
        f"{path} has no features for {len(videos)} of the videos: {', '.join(videos[:5])}"
        f"{', ...' * (len(videos) > 5)}. It holds {held}{', ...' * (len(names) > 3)}. Give one "
        "array for each video, under its name, or take those videos out of the annotations."
    )


def _require(path: Path) -> None:
    if not path.exists():
        raise VidcapError(f"{path} does not exist. Put the features there, or change their `path`.")


@contextmanager
def _reading(place: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        is_pickle = isinstance(error, PickleError) or "pickle" in str(error)
        cause = "it is damaged, or holds Python objects" if is_pickle else error
        raise VidcapError(
            f"{place} can't be read as features ({cause}). Replace it with a whole file, that "
            "holds plain arrays of numbers, one for each video."
        ) from error
