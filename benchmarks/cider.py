"""The CIDEr-D reward of 320 sampled captions, beside pycocoevalcap.

Both sides have their document frequencies beforehand. Ours also tokenises the captions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocoevalcap.cider.cider_scorer import CiderScorer

from benchmarks.measure import Row, require, seconds
from benchmarks.reward_data import samples, training_references
from vidcap.config.rewards import RewardSettings
from vidcap.rewards.build import build_reward
from vidcap.rewards.cider import END_WORD

VIDEOS, SAMPLES = 64, 5


class Documents(list[Any]):
    """pycocoevalcap takes its document count from the length of the list that it scores."""

    def __init__(self, cooked: Sequence[Any], corpus_size: int) -> None:
        super().__init__(cooked)
        self.corpus_size = corpus_size

    def __len__(self) -> int:
        return self.corpus_size


def run() -> list[Row]:
    references, source = training_references()
    ids = [id for id in list(references)[:VIDEOS] for _ in range(SAMPLES)]
    captions, ended = samples(references, ids, seed=0), [True] * len(ids)
    reward = build_reward([RewardSettings(name="cider")], references)

    ending = {id: [f"{text} {END_WORD}" for text in texts] for id, texts in references.items()}
    corpus = CiderScorer()
    for texts in ending.values():
        corpus += (None, texts)
    corpus.compute_doc_freq()

    def baseline() -> Any:
        scorer = CiderScorer()
        for id, caption in zip(ids, captions, strict=True):
            scorer += (f"{caption} {END_WORD}", ending[id])
        scorer.document_frequency = corpus.document_frequency
        scorer.crefs = Documents(scorer.crefs, len(references))
        return scorer.compute_cider()

    difference = np.abs(reward(ids, captions, ended).values - baseline()).max()
    require(difference < 1e-6, f"CIDEr-D differs by {difference:.1e}")
    ours = len(ids) / seconds(lambda: reward(ids, captions, ended), repeats=20)
    theirs = len(ids) / seconds(baseline, repeats=3)
    note = f"{source}; largest difference {difference:.0e}"
    return [Row("cider", ours, theirs, "captions/s", note=note)]
