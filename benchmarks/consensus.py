"""Peak memory of consensus decoding with 100,000 training videos, each stage in a new process.

Each has 20 captions from a bigram model, whose n-grams repeat less than people's do.
"""

import multiprocessing
import random
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, peak_megabytes, seconds
from benchmarks.reward_data import LONGEST, successors, training_references
from vidcap.config.consensus import ConsensusSettings
from vidcap.config.training import DecodingSettings
from vidcap.systems.consensus import Consensus
from vidcap.systems.neighbours import Neighbours
from vidcap.systems.system import ClipFeatures

VIDEOS, CAPTIONS = 100_000, 20
WIDTH = 768 + 384  # SigLIP's and DINOv2's.
LIMIT = 2000  # MB
QUERIES = 8


def run() -> list[Row]:
    stages: dict[str, Callable[[Path], tuple[float, str]]] = {"index": _index, "decode": _decode}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, stage in stages.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                peak, note = process.submit(stage, Path(folder) / "index").result()
            rows.append(Row(f"consensus_{name}", peak, LIMIT, "MB", note=note))
    return rows


def _index(path: Path) -> tuple[float, str]:
    references, source = training_references()
    following = successors(caption for each in references.values() for caption in each)
    rng, noise = random.Random(0), np.random.default_rng(0)

    def caption() -> str:
        words = [""]
        while len(words) <= LONGEST and (word := rng.choice(following[words[-1]])):
            words.append(word)
        return " ".join(words[1:])

    captions = {str(id): [caption() for _ in range(CAPTIONS)] for id in range(VIDEOS)}
    features = (noise.random((1, WIDTH), np.float32) for _ in captions)
    Neighbours.build(captions, features, ConsensusSettings(discount=2, splices=2)).save(path)
    return peak_megabytes(), f"against the limit; bigrams of {source}"


def _decode(path: Path) -> tuple[float, str]:
    consensus = Consensus(Neighbours.load(path), ["f"])
    rows = np.random.default_rng(1).random((QUERIES, 1, WIDTH), np.float32)
    clips = [ClipFeatures("clip", {"f": (each, np.zeros(1))}) for each in rows]
    taken = seconds(lambda: consensus.describe(clips, DecodingSettings()))
    return peak_megabytes(), f"against the limit; {taken / QUERIES:.2f} s a video"
