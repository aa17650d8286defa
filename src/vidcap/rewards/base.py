"""What a reward is."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vidcap.config.rewards import RewardSettings

References = Mapping[str, Sequence[str]]  # Each video's captions, as they were written.


class Reward:
    """Scores captions; higher is better.

    Override `score` to judge one caption at a time, or `__call__` to judge a batch. A reward with
    keys of its own has a nested class `Settings`, a subclass of `RewardSettings`.
    """

    def __init__(
        self, settings: RewardSettings, references: References, scored: References | None = None
    ) -> None:
        self.settings = settings
        self.references = references  # The training split's: take any statistics from these.
        self.scored = references if scored is None else scored  # Compare captions with these.

    def __call__(
        self, ids: Sequence[str], captions: Sequence[str], ended: Sequence[bool]
    ) -> NDArray[np.float64]:
        """One value for each caption. `ended` is false where the length limit cut one short."""
        pairs = zip(ids, captions, strict=True)
        return np.array([self.score(caption, self.scored[id]) for id, caption in pairs])

    def score(self, caption: str, references: Sequence[str]) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define `score` or `__call__`")
