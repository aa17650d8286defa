"""Entailment verdicts from the small network that learned them from the NLI model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment.cident import BORDERLINE, Entailment, Judge, log_odds_of
from vidcap.entailment.network import MEANING, TOPIC, EntailmentNetwork, Lexicon
from vidcap.entailment.text import Pair, likeliest_first, normalise
from vidcap.files.devices import choose_device
from vidcap.files.formats import Format, damaged
from vidcap.loop.run import WEIGHTS
from vidcap.loop.weights import load_weights

DESCRIPTION = "classifier.json"
MOST_REFERENCES = 10  # Of a caption, the likeliest first.
CARRY_OVER = 1 / 3  # How much of the network's error on one pair a caption's other pairs share.
BATCH_PAIRS = 224
_DESCRIPTION = Format("distilled", 1)


@dataclass(frozen=True)
class DistilledEntailment:
    """With a `teacher`, the captions that the network is least sure of are referred to it."""

    network: EntailmentNetwork  # In evaluation mode.
    lexicon: Lexicon
    shift: float = 0  # Added to the threshold's log-odds, to agree best with the NLI model.
    doubt: float = 0  # How near to the threshold a doubtful caption's log-odds are.
    teacher: Entailment | None = None

    @classmethod
    def load(
        cls, folder: Path, device: torch.device, teacher: Entailment | None = None
    ) -> "DistilledEntailment":
        content, weights = _DESCRIPTION.read(folder / DESCRIPTION), load_weights(folder / WEIGHTS)
        try:
            lexicon = Lexicon(content["words"])
            shift, doubt = float(content["shift"]), float(content["doubt"])
            with torch.random.fork_rng(devices=[]):  # Leaves a training run's random numbers alone.
                network = EntailmentNetwork(torch.empty(len(lexicon.words) + 1, MEANING + TOPIC))
            network.load_state_dict(weights)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise damaged(folder, f"{DESCRIPTION} does not describe its weights") from error
        return cls(network.eval().to(device), lexicon, shift, doubt, teacher)

    def save_description(self, folder: Path) -> None:
        """Write all but the weights, which the training loop writes."""
        content = {"shift": self.shift, "doubt": self.doubt, "words": self.lexicon.words}
        _DESCRIPTION.write(folder / DESCRIPTION, content)

    def entailed(
        self, captions: Sequence[str], references: Sequence[Sequence[str]], beta: float
    ) -> NDArray[np.bool_]:
        """For each caption, whether one of its references entails it. None entails an empty one."""
        threshold = log_odds_of(beta) + self.shift
        doubt = self.doubt if self.teacher else 0
        odds = self.log_odds(captions, references)
        judged = np.flatnonzero(np.isfinite(odds))
        referred: dict[int, tuple[Pair, float]] = {}
        # Close calls are scored again alone, so that rounding in a batch decides nothing.
        for row in judged[abs(odds[judged] - threshold) < doubt + BORDERLINE].tolist():
            (scores,) = self._score([captions[row]], [references[row]])
            odds[row] = _soft_maximum(scores)
            if abs(odds[row] - threshold) < doubt:
                premise, enough = _question(scores, threshold)
                referred[row] = (premise, normalise(captions[row])), min(enough, log_odds_of(beta))
        verdicts = np.isfinite(odds) & (odds >= threshold)
        if self.teacher and referred:
            pairs, thresholds = zip(*referred.values(), strict=True)
            verdicts[list(referred)] = self.teacher.reach(pairs, thresholds)
        return verdicts

    def log_odds(
        self, captions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> NDArray[np.float64]:
        """The network's evidence that some reference entails each caption; -inf without a pair."""
        return np.array([_soft_maximum(scores) for scores in self._score(captions, references)])

    def _score(
        self, captions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> list[dict[str, float]]:
        """For each caption, the log-odds of its likeliest premises."""
        cases = zip(captions, references, strict=True)
        queues = [likeliest_first(*case)[:MOST_REFERENCES] for case in cases]
        work = [(row, pair) for row, queue in enumerate(queues) for pair in queue]
        work.sort(key=lambda item: item[1][0].count(" "))  # Premises differ most in length.
        device = self.network.vectors.device
        scores: list[dict[str, float]] = [{} for _ in queues]
        for start in range(0, len(work), BATCH_PAIRS):
            rows, pairs = zip(*work[start : start + BATCH_PAIRS], strict=True)
            batch = self.lexicon.encode(pairs, [references[row] for row in rows]).to(device)
            kind = "cuda" if device.type == "cuda" else "cpu"
            with torch.inference_mode(), torch.autocast(kind, enabled=False):
                odds = self.network(batch).tolist()
            for row, (premise, _), value in zip(rows, pairs, odds, strict=True):
                scores[row][premise] = value
        return scores


def _question(scores: Mapping[str, float], threshold: float) -> tuple[str, float]:
    """The premise to ask the NLI model about, and the answer that would let the others pass.

    A near miss tells more than a no: the network has then underrated the caption as a whole.
    """
    best = max(scores, key=scores.__getitem__)
    others = _soft_maximum({premise: odds for premise, odds in scores.items() if premise != best})
    return best, scores[best] + (threshold - others) / CARRY_OVER


def _soft_maximum(scores: Mapping[str, float]) -> float:
    """Soft, as several near misses of the network often include one that the NLI model passes."""
    return float(np.logaddexp.reduce([-np.inf, *scores.values()]))


@contextmanager
def open_judge(
    nli: EntailmentSettings | None, distilled: Path | None, device: str, cache: Path | None
) -> Iterator[Judge | None]:
    """The classifier in the folder `distilled`, which refers close calls to `nli`; or `nli`.

    The NLI model's new answers are cached at the end.
    """
    exact = Entailment(nli, device, cache) if nli else None
    try:
        if distilled is None:
            yield exact
        else:
            yield DistilledEntailment.load(distilled, choose_device(device), exact)
    finally:
        if exact:
            exact.save()
