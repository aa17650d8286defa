"""CIDEr-D as a reward, with document frequencies fixed on the training split."""

import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vidcap.config.rewards import RewardSettings
from vidcap.metrics.cider import CiderD
from vidcap.rewards.base import References, Reward
from vidcap.text.tokenize import ptb_tokens

# Counted as a word, or captions drift to ending in "with a". Tokens are in lower case, so no
# real word is this one.
END_WORD = "<END>"


class CiderReward(Reward):
    def __init__(
        self, settings: RewardSettings, references: References, scored: References | None = None
    ) -> None:
        super().__init__(settings, references, scored)
        corpus = None if scored is None else _with_end(references)
        self._cider = CiderD(_with_end(self.scored), corpus)

    def __call__(
        self, ids: Sequence[str], captions: Sequence[str], ended: Sequence[bool]
    ) -> NDArray[np.float64]:
        candidates = [
            [*ptb_tokens(caption), END_WORD] if has_end else ptb_tokens(caption)
            for caption, has_end in zip(captions, ended, strict=True)
        ]
        return self._cider.score(ids, candidates)


def _with_end(references: References) -> dict[str, list[list[str]]]:
    return {
        id: [[*map(sys.intern, ptb_tokens(caption)), END_WORD] for caption in captions]
        for id, captions in references.items()
    }
