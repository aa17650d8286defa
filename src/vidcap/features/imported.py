"""Features that the user already has, checked and cut to each clip's rows."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Clip
from vidcap.errors import VidcapError
from vidcap.features.arrays import Array, holders, open_arrays, read_array
from vidcap.features.file import Rows, Times, write_features
from vidcap.video.sampling import choose


def import_features(clips: Iterable[Clip], settings: FeatureSettings, output: Path) -> None:
    """Check the clips' arrays under `settings.path`, and write them as one feature file."""
    if settings.path is None:
        raise VidcapError("These features have a `backbone` and no `path`. Extract them instead.")
    clips, path = list(clips), Path(settings.path).expanduser()

    def items(arrays: dict[str, Array]) -> Iterator[tuple[str, Rows, Times]]:
        first: tuple[Path, int] | None = None
        for clip in tqdm(clips, "Importing", unit="video", disable=None):
            array = arrays[clip.video]
            rows, times = clip_rows(array.read(), array.place, settings, clip.start, clip.end)
            first = first or (array.place, rows.shape[1])
            if rows.shape[1] != first[1]:
                raise VidcapError(
                    f"{array.place}: the features are {rows.shape[1]} wide, and those in "
                    f"{first[0]} {first[1]}. Make them all with one network."
                )
            yield clip.id, rows, times

    with open_arrays([clip.video for clip in clips], path) as arrays:
        write_features(output, items(arrays))


def feature_files(clips: Iterable[Clip], path: Path) -> list[Path]:
    """The files that importing would read, in the clips' order: swapped names change the list."""
    return holders([clip.video for clip in clips], path)


def read_feature_array(
    path: Path, settings: FeatureSettings, start: float | None = None, end: float | None = None
) -> tuple[Rows, Times]:
    """The rows and times in one video's file, as importing would give them."""
    return clip_rows(read_array(path), path, settings, start, end)


def clip_rows(
    array: NDArray[Any],
    place: Path,
    settings: FeatureSettings,
    start: float | None = None,
    end: float | None = None,
) -> tuple[Rows, Times]:
    """Row k is taken to be k/fps seconds into the video. `place` is for messages."""
    rows = _as_rows(array, place)
    if settings.width not in (None, rows.shape[1]):
        raise VidcapError(
            f"{place}: the features are {rows.shape[1]} wide (shape {array.shape}), and `width` is "
            f"{settings.width}. Give features of that width, or change `width`."
        )
    if not (finite := np.isfinite(rows).all(1)).all():
        raise VidcapError(f"{place}: row {finite.argmin()} holds NaN or infinity. Remake the file.")

    start = start or 0.0
    first = int(start * settings.fps + 1e-6)  # The row that covers the segment's start.
    if first >= len(rows):
        raise VidcapError(
            f"{place}: its {len(rows)} rows end before a segment starts, at {start:g} s. Set the "
            f"features' `fps`, now {settings.fps:g}, to their rows a second."
        )
    stop = len(rows) if end is None else min(len(rows), int(np.ceil(end * settings.fps - 1e-6)))
    chosen = np.array(choose(max(1, stop - first), settings.frames, settings.sampling))
    return rows[first + chosen], chosen / settings.fps


def _as_rows(array: NDArray[Any], place: Path) -> Rows:
    shape = list(array.shape)
    while len(shape) > 2 and 1 in shape:  # As in (T, D, 1, 1), (1, T, D) and (T, 1, D).
        del shape[-1 if shape[-1] == 1 else shape.index(1)]
    if array.dtype.kind not in "fiu" or len(shape) not in (1, 2) or not array.size:
        raise VidcapError(
            f"{place} holds {array.dtype} in shape {array.shape}. Give numbers in shape "
            "(rows, width), (1, rows, width) or (width,), with at least one row."
        )
    with np.errstate(over="ignore"):  # What overflows is refused as infinite.
        return array.reshape(-1, shape[-1]).astype(np.float32)
