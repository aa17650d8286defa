"""Telling clips that show nothing to caption from their sampled frames."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidcap.video.picture import Image

_FLAT = 2.0  # A picture's standard deviation, of 255, below which it has one colour.
_UNRELATED = 0.2  # The correlation of a picture with itself, shifted, below which it is noise.
_SPARSE = 5.0  # Noise has a kurtosis of 3 or less. Lines of text on a slide have far more.


def fault(frames: Sequence[Image]) -> Literal["blank", "noise"] | None:
    """What is wrong with all of the frames, if anything. A still picture is not at fault."""
    greys = [frame.mean(2, dtype=np.float32) for frame in frames]
    varied = [grey for grey in greys if grey.std() >= _FLAT]
    if not varied:
        return "blank" if greys else None
    return "noise" if all(map(_is_noise, varied)) else None


def _is_noise(grey: NDArray[np.float32]) -> bool:
    shift = max(1, min(grey.shape) // 40)  # Beyond the blur of scaling and compression.
    z = (grey - grey.mean()) / grey.std()
    related = max((z[shift:] * z[:-shift]).mean(), (z[:, shift:] * z[:, :-shift]).mean())
    return bool(related < _UNRELATED and np.square(z * z).mean() < _SPARSE)
