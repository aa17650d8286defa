"""Sentence BLEU-4 as a reward, equal to pycocoevalcap's score for one caption."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vidcap.config.rewards import RewardSettings
from vidcap.metrics.cider_ngrams import ORDERS, Ngrams, pack
from vidcap.rewards.base import References, Reward
from vidcap.text.tokenize import ptb_tokens

TINY, SMALL = 1e-15, 1e-9  # pycocoevalcap's smoothing of a numerator and of a denominator.


class BleuReward(Reward):
    def __init__(
        self, settings: RewardSettings, references: References, scored: References | None = None
    ) -> None:
        super().__init__(settings, references, scored)
        self._videos = {id: index for index, id in enumerate(self.scored)}
        sizes = [len(captions) for captions in self.scored.values()]
        self._ngrams, counts = Ngrams.learn(
            [ptb_tokens(caption) for captions in self.scored.values() for caption in captions]
        )
        self._lengths = np.split(counts.lengths, np.cumsum(sizes)[:-1])
        video = np.repeat(np.arange(len(sizes)), sizes)[counts.sentence]
        self._keys, place = np.unique(pack(video, counts.gram), return_inverse=True)
        self._most = np.zeros_like(self._keys)  # An n-gram's highest count in any one reference.
        np.maximum.at(self._most, place, counts.count)

    def __call__(
        self, ids: Sequence[str], captions: Sequence[str], ended: Sequence[bool]
    ) -> NDArray[np.float64]:
        videos = np.array([self._videos[id] for id in ids], np.int64)
        counts = self._ngrams.count([ptb_tokens(caption) for caption in captions])
        keys = pack(videos[counts.sentence], counts.gram)
        place = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        clipped = np.minimum(counts.count, self._most[place]) * (self._keys[place] == keys)
        matched = np.zeros((len(captions), ORDERS))
        np.add.at(matched, (counts.sentence, counts.gram % ORDERS), clipped)
        possible = np.maximum(counts.lengths[:, None] - np.arange(ORDERS), 0)
        precision = ((matched + TINY) / (possible + SMALL)).prod(axis=1) ** (1 / ORDERS)

        closest = [
            min(self._lengths[video].tolist(), key=lambda other: (abs(other - length), other))
            for video, length in zip(videos.tolist(), counts.lengths.tolist(), strict=True)
        ]
        brevity = np.exp(np.minimum(1 - np.add(closest, SMALL) / (counts.lengths + TINY), 0))
        return np.asarray(precision * brevity)
