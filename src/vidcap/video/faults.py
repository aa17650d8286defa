"""Telling clips that show nothing to caption from their sampled frames."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vidcap.video.picture import Image

_FLAT = 2.0  # A picture's standard deviation, of 255, below which it has one colour.
_UNRELATED = 0.2  # The correlation of a picture with itself, shifted, below which it is noise.
_SPARSE = 5.0  # Noise has a kurtosis of 3 or less. Lines of text on a slide have far more.
_STILL = 3.0  # The change of any block's brightness, of 255, that compression alone can make.
_BLOCKS = 24  # Along a side.


def fault(frames: Sequence[Image]) -> Literal["blank", "noise", "frozen"] | None:
    """What is wrong with all of the frames, if anything. It takes two to be frozen."""
    greys = [frame.mean(2, dtype=np.float32) for frame in frames]
    varied = [grey for grey in greys if grey.std() >= _FLAT]
    if not varied:
        return "blank" if greys else None
    if all(map(_is_noise, varied)):
        return "noise"
    blocks = np.stack([_block_means(grey) for grey in greys])
    return "frozen" if len(greys) > 1 and np.ptp(blocks, axis=0).max() < _STILL else None


def _is_noise(grey: NDArray[np.float32]) -> bool:
    shift = max(1, min(grey.shape) // 40)  # Beyond the blur of scaling and compression.
    z = (grey - grey.mean()) / grey.std()
    related = max((z[shift:] * z[:-shift]).mean(), (z[:, shift:] * z[:, :-shift]).mean())
    return bool(related < _UNRELATED and np.square(z * z).mean() < _SPARSE)


def _block_means(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    down, across = (min(_BLOCKS, side) for side in grey.shape)
    high, wide = grey.shape[0] // down, grey.shape[1] // across
    blocks = grey[: down * high, : across * wide].reshape(down, high, across, wide)
    means: NDArray[np.float32] = blocks.mean((1, 3))
    return means
