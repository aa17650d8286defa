"""Frames that follow the clip: more where more happens, and one for a picture that stands still."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from PIL.Image import Resampling, fromarray

from vidcap.video.picture import Image
from vidcap.video.sampling import choose

WATCHED = 48  # Frames, at most, in which change is looked for.
_SIDE = 16
_NOISE = 3  # Grey levels that compression may add to a cell.
# The sum of mean changes, in grey levels, that the first frame stands for. Each further one stands
# for more, since a long or busy clip repeats itself: n frames for n squared times this.
_ONE_FRAME = 6


def changing(count: int, most: int, images: Callable[[list[int]], Iterable[Image]]) -> list[int]:
    """Up to `most` of `count` indices, in the middles of parts that hold equal shares of change.

    Time counts as much as change, so that a quiet stretch is seen too.
    """
    watched = choose(count, max(WATCHED, most), "even")
    greys = np.stack([_small(image) for image in images(watched)])
    steps = (np.abs(np.diff(greys, axis=0)) - _NOISE).clip(0).mean(axis=(1, 2))
    wanted = min(math.ceil(math.sqrt(steps.sum() / _ONE_FRAME)), most)
    if wanted <= 1:
        return choose(count, 1, "even")
    reached = np.concatenate([[0], (steps / steps.sum() + 1 / len(steps)).cumsum() / 2])
    middles = (np.arange(wanted) + 0.5) / wanted
    return sorted({watched[each] for each in np.abs(reached - middles[:, None]).argmin(axis=1)})


def _small(image: Image) -> np.ndarray:
    return np.asarray(fromarray(image).convert("F").resize((_SIDE, _SIDE), Resampling.BOX))
