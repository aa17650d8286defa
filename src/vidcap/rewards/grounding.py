"""Grounding as a reward: the video itself is the premise, and no reference is read."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from vidcap.errors import VidcapError
from vidcap.rewards.base import Reward

ByVideo = Callable[[Sequence[str], Sequence[str]], NDArray[np.float64]]  # From ids and captions.


class GroundingReward(Reward):
    grounding: ByVideo | None = None  # `build_reward` gives it.

    def __call__(
        self, ids: Sequence[str], captions: Sequence[str], ended: Sequence[bool]
    ) -> NDArray[np.float64]:
        if self.grounding is None:
            raise VidcapError("The grounding reward needs the videos. Pass them as `grounding`.")
        # Otherwise a caption would gain by naming things until the length limit stops it.
        return np.where(ended, self.grounding(ids, captions), 0)
