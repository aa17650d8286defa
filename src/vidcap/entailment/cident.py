"""CIDEnt (Pasunuru and Bansal 2017): CIDEr-D, less a penalty for what no reference entails.

    CIDEnt(w) = CIDEr-D(w) - lambda if Ent(w) < beta, and else CIDEr-D(w)
    Ent(w) = max over references r of P(entailment | premise r, hypothesis w)

The penalty asks only whether Ent(w) >= beta, which the first such reference settles.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, compress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment.cache import MARGINS, PairCache
from vidcap.entailment.text import Pair, likeliest_first, normalise
from vidcap.files.digests import ContentDigests
from vidcap.files.hub import Snapshot, snapshot

if TYPE_CHECKING:
    import torch

    from vidcap.entailment.nli import NliModel

# Rounding makes a pair's log-odds depend on its batch, by about 1e-5. A pair that is this near to
# a threshold is run again alone, so that no verdict depends on a batch or on what is cached.
BORDERLINE = 5e-4


def cident(cider: NDArray[np.float64], entailed: ArrayLike, penalty: float) -> NDArray[np.float64]:
    """Each caption's CIDEr-D, or any other score, with the penalty. It is not clipped at 0."""
    return cider - penalty * np.logical_not(entailed)


class Judge(Protocol):
    def entailed(
        self, captions: Sequence[str], references: Sequence[Sequence[str]], beta: float
    ) -> NDArray[np.bool_]:
        """For each caption, whether one of its references entails it with probability >= beta."""


def log_odds_of(probability: float) -> float:
    with np.errstate(divide="ignore"):
        return float(np.log(probability) - np.log1p(-probability))


class Entailment:
    """The exact verdicts. The NLI model is loaded when the cache first lacks an answer."""

    def __init__(
        self, settings: EntailmentSettings, device: "torch.device | str", cache: Path | None = None
    ) -> None:
        self.settings = settings
        self.pairs_run = 0  # By the model, and so not found in the cache.
        self._device = device
        self._cache_folder = cache
        self._alone = lru_cache(maxsize=2**14)(lambda pair: self._run([pair])[0])

    def entailed(
        self, captions: Sequence[str], references: Sequence[Sequence[str]], beta: float
    ) -> NDArray[np.bool_]:
        """For each caption, whether one of its references entails it. None entails an empty one."""
        threshold = log_odds_of(beta)
        queues = [likeliest_first(*case) for case in zip(captions, references, strict=True)]
        pairs = list(dict.fromkeys(chain.from_iterable(queues)))
        asked = list(compress(pairs, ~np.isnan(self._cached(pairs)[0])))
        answers: dict[Pair, bool] = {}
        verdicts = np.zeros(len(queues), bool)
        while True:
            answers.update(zip(asked, self.reach(asked, threshold).tolist(), strict=True))
            for row, queue in enumerate(queues):
                verdicts[row] |= any(map(answers.get, queue))
                queue[:] = [] if verdicts[row] else [pair for pair in queue if pair not in answers]
            waiting = [queue for queue in queues if queue]
            if not waiting:
                return verdicts
            # One more reference each, or several if so few captions would waste a batch.
            depth = max(self.model.batch_pairs // len(waiting), 1)
            asked = list(dict.fromkeys(pair for queue in waiting for pair in queue[:depth]))

    def reach(self, pairs: Sequence[Pair], threshold: ArrayLike) -> NDArray[np.bool_]:
        """Whether each pair's log-odds reach one threshold, or each its own. This is repeatable."""
        (odds, margins), thresholds = self._cached(pairs), np.asarray(threshold, np.float64)
        unknown = np.isnan(odds)
        if unknown.any() and (rough := self.model.rough):  # Rough answers settle the clear cases.
            new = list(compress(pairs, unknown))
            odds[unknown], margins[unknown] = self._run(new, rough), MARGINS[rough]
            self._caches[rough].put(new, odds[unknown])
        unclear = ~(abs(odds - thresholds) > margins)
        odds[unclear] = self._log_odds(list(compress(pairs, unclear)))
        near = abs(odds - thresholds) < BORDERLINE
        odds[near] = [self._alone(pair) for pair in compress(pairs, near)]
        return odds >= thresholds

    def probabilities(
        self, premises: Sequence[str], hypotheses: Sequence[str]
    ) -> NDArray[np.float32]:
        """P(entailment) of each pair, to look at. The last digits depend on the batch."""
        pairs = list(zip(map(normalise, premises), map(normalise, hypotheses), strict=True))
        return np.exp(-np.logaddexp(0, -self._log_odds(pairs)), dtype=np.float32)

    def levels(self, pairs: Sequence[Pair], thresholds: NDArray[np.float64]) -> NDArray[np.intp]:
        """How many of the rising `thresholds` each pair's log-odds reach. This is repeatable."""
        odds = self._log_odds(pairs)
        near = abs(odds[:, None] - thresholds).min(axis=1) < BORDERLINE
        odds[near] = [self._alone(pair) for pair in compress(pairs, near)]
        return np.searchsorted(thresholds, odds, side="right")

    def save(self) -> None:
        """Add the new answers to the cache folder."""
        if self.pairs_run:
            for cache in self._caches.values():
                cache.save()

    @cached_property
    def model(self) -> "NliModel":
        from vidcap.entailment.nli import NliModel
        from vidcap.files.devices import choose_device

        device = choose_device(self._device) if isinstance(self._device, str) else self._device
        return NliModel(self._snapshot.folder, device)

    @cached_property
    def _snapshot(self) -> Snapshot:
        return snapshot(self.settings.model, self.settings.revision)

    @cached_property
    def _caches(self) -> dict[str, PairCache]:
        """By precision, the finest first."""
        suffixes = {"float32": "", **{rough: f".{rough}" for rough in MARGINS}}
        if (folder := self._cache_folder) is None:
            return {precision: PairCache(None) for precision in suffixes}
        model = self._snapshot.revision or ContentDigests().of(self._snapshot.folder)
        return {precision: PairCache(folder / (model + end)) for precision, end in suffixes.items()}

    def _cached(self, pairs: Sequence[Pair]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The finest known log-odds, or NaN, and how far off each may be."""
        odds, margins = np.full((2, len(pairs)), np.nan, np.float32)
        for precision, cache in self._caches.items():
            unknown = np.isnan(odds)
            odds[unknown] = cache.get(list(compress(pairs, unknown)))
            margins[unknown] = MARGINS.get(precision, 0)
        return odds, margins

    def _log_odds(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        odds = self._caches["float32"].get(pairs)
        unknown = np.isnan(odds)
        if new := list(dict.fromkeys(compress(pairs, unknown))):
            answers = self._run(new)
            self._caches["float32"].put(new, answers)
            found = dict(zip(new, answers, strict=True))
            odds[unknown] = [found[pair] for pair in compress(pairs, unknown)]
        return odds

    def _run(self, pairs: Sequence[Pair], precision: str = "float32") -> NDArray[np.float32]:
        self.pairs_run += len(pairs)
        return self.model.log_odds(pairs, precision)
