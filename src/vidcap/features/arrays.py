"""From an array of someone else's features to a clip's checked rows."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.file import Rows, Times
from vidcap.video.sampling import choose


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
