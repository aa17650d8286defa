"""Claims as a reward. It pays for what is covered too, so a caption gains nothing by silence."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from vidcap.entailment.support import ClaimJudge
from vidcap.errors import VidcapError
from vidcap.metrics.claims import judge_captions
from vidcap.rewards.base import Reward

COVERS = 4  # Each reference to cover costs as much as the caption's support from all of them.
# Of the F-measure. Covered is half as high as Supported, so at 1 it decides, and guessing pays.
BETA = 0.5


class ClaimsReward(Reward):
    judge: ClaimJudge | None = None  # `build_reward` gives it.

    def __call__(
        self, ids: Sequence[str], captions: Sequence[str], ended: Sequence[bool]
    ) -> NDArray[np.float64]:
        if self.judge is None:
            raise VidcapError("The claims reward needs a judge. Pass one as `claims`.")
        # A caption that the length limit cut short earns nothing, or listing things would pay.
        references = [self.scored[id] for id in compress(ids, ended)]
        judged = judge_captions(self.judge, list(compress(captions, ended)), references, COVERS)
        values = np.zeros(len(captions))
        values[np.asarray(ended, bool)] = [_f_measure(j.supported, j.covered) for j in judged]
        return values


def _f_measure(supported: float, covered: float) -> float:
    return (1 + BETA**2) * supported * covered / (BETA**2 * supported + covered or 1)
