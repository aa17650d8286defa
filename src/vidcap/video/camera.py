"""How the camera moves, from optical flow. `python -m benchmarks.camera` measures this.

Points all over the picture are followed from frame to frame, and the shift, scale and roll that
most of them share is the camera's. Without depth, moving sideways looks like a pan, and moving
closer like a zoom.
"""

import math
from collections import Counter
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from vidcap.video.picture import Image
from vidcap.video.reader import blaming, sample_frames
from vidcap.video.source import Frames

Movement = Literal[
    "static",
    "pan left",
    "pan right",
    "tilt up",
    "tilt down",
    "zoom in",
    "zoom out",
    "handheld",
    "unclear",
]
Array = NDArray[np.float32]
_WAYS: list[tuple[Movement, Movement]] = [
    ("pan left", "pan right"),
    ("tilt up", "tilt down"),
    ("zoom out", "zoom in"),
]

RATE, SIDE = 6, 144  # Looks a second, and their short side.
_CELLS = 10  # Along a side. Each has one point, so that a small, busy subject can't outvote a wall.
_FLAT = 5e-5  # A weaker corner is noise.
_FEWEST = 8  # Points that must agree,
_SPREAD = 0.3  # and the share of the picture that they must span.
_AGREE = 0.5  # Pixels.
_MOSTLY = 0.8  # The share of a clip's time that must show one movement.
_HOLD = 2  # Seconds. A shorter standstill may be one frame of a slow video.
# Lengths are in halves of the picture's longer side.
_NOISE = 0.0003  # A smaller step is compression's, and would add up over a long shot.
_JOLT = 0.002  # A step that shows as shaking.
_STILL, _MOVED = 0.025, 0.05  # Over a whole shot. Between these two, it is unclear.
_DRIFT = 0.003  # A second. Anything slower is a drift or a nudge, and no pan.


def movement(
    video: Path | Frames, start: float | None = None, end: float | None = None
) -> Movement:
    """The camera's own, so `pan left` is when the picture slides to the right."""
    frames = sample_frames(video, RATE, start, end, lambda geometry: geometry.capped(SIDE))
    greys = (_grey(painter.rgb(frame)) for painter, frame in frames)
    with blaming(video):
        steps = [_step(old, new) for old, new in pairwise(greys)]
    votes = Counter[Movement]()
    # The points are lost at a cut, so each shot is judged by itself.
    for lost, group in groupby(steps, lambda step: step is None):
        run = list(group)
        name = "unclear" if lost else _named(np.array(run))
        if name != "static" or len(run) >= min(len(steps), _HOLD * RATE):
            votes[name] += len(run)
    return next((name for name, count in votes.items() if count >= _MOSTLY * len(steps)), "unclear")


def _grey(picture: Image) -> Image:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)


def _step(old: Image, new: Image) -> Array | None:
    """The camera's movement rightwards, downwards and closer, and its roll, if it can be told."""
    points = _corners(old)
    if len(points) < _FEWEST:
        return None
    there, found = _flow(old, new, points)
    back, found_again = _flow(new, old, there)
    kept = found & found_again & (np.linalg.norm(back - points, axis=1) < _AGREE)
    if kept.sum() < max(_FEWEST, len(points) / 4):
        return None
    size = np.array(old.shape[::-1], np.float32)
    before, after = points[kept] - size / 2, there[kept] - size / 2
    matrix, _ = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS)
    if matrix is None:
        return None
    errors = np.linalg.norm(before @ matrix[:, :2].T + matrix[:, 2] - after, axis=1)
    # A lens bends a fast movement, and things that are near move more.
    agreeing = before[errors < _AGREE + 0.1 * np.linalg.norm(after - before, axis=1)]
    if len(agreeing) < max(_FEWEST, len(before) / 2):
        return None
    if cv2.contourArea(cv2.convexHull(agreeing)) < _SPREAD * size.prod():
        return None
    (a, _, x), (b, _, y) = matrix
    half = size.max() / 2
    step = np.array([-x / half, -y / half, math.log(math.hypot(a, b)), math.atan2(b, a)], "f4")
    return step if np.abs(step).max() > _NOISE else np.zeros_like(step)


def _corners(grey: Image) -> Array:
    """The best of each cell that has one, as (x, y)."""
    high, wide = (side // _CELLS for side in grey.shape)
    if min(high, wide) < 2:
        return np.empty((0, 2), np.float32)
    strength = cv2.cornerMinEigenVal(grey, 5)[: high * _CELLS, : wide * _CELLS]
    cells = strength.reshape(_CELLS, high, _CELLS, wide).swapaxes(1, 2).reshape(_CELLS**2, -1)
    (row, column), (y, x) = divmod(np.arange(_CELLS**2), _CELLS), divmod(cells.argmax(1), wide)
    points = np.stack([column * wide + x, row * high + y], 1).astype(np.float32)
    return points.compress(cells.max(1) > _FLAT, 0)


def _flow(old: Image, new: Image, points: Array) -> tuple[Array, NDArray[np.bool_]]:
    """By Lucas and Kanade's method: where the points are now, and which were found."""
    there, found, _ = cv2.calcOpticalFlowPyrLK(old, new, points, points.copy(), winSize=(13, 13))
    return there.astype(np.float32), found.ravel() == 1


def _named(steps: Array) -> Movement:
    path, seconds = np.vstack([np.zeros(4), steps.cumsum(0)]), len(steps) / RATE
    net, reach = path[-1], np.ptp(path, axis=0)
    axis = int(np.abs(net).argmax())
    # A zoom on a point near the edge shifts the middle nearly as much as it scales.
    rivals = np.delete(reach, axis).max() * (1 if axis == 2 else 2)
    one_way = 0.6 * np.abs(steps[:, axis]).sum()
    if axis < len(_WAYS) and abs(net[axis]) > max(_MOVED, _DRIFT * seconds, rivals, one_way):
        return _WAYS[axis][int(net[axis] > 0)]
    turns = [np.count_nonzero(np.diff(s[np.abs(s) > _JOLT] > 0)) for s in steps.T[:2]]
    if min(turns) >= max(2, seconds / 2):  # It keeps turning back, both across and up and down.
        return "handheld"
    return "static" if reach.max() < _STILL else "unclear"
