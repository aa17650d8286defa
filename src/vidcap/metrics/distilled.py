"""Entailment verdicts from the small network that learned them from the NLI model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.files.formats import Format, damaged
from vidcap.loop.run import WEIGHTS
from vidcap.loop.weights import load_weights
from vidcap.metrics.distilled_inputs import Lexicon
from vidcap.metrics.distilled_network import MEANING, TOPIC, EntailmentNetwork
from vidcap.metrics.entailment import BORDERLINE, log_odds_of
from vidcap.metrics.entailment_text import likeliest_first

DESCRIPTION = "classifier.json"
MOST_REFERENCES = 10  # Of a caption, the likeliest first.
BATCH_CAPTIONS = 32
_DESCRIPTION = Format("distilled", 1)


@dataclass(frozen=True)
class DistilledEntailment:
    network: EntailmentNetwork  # In evaluation mode.
    lexicon: Lexicon
    shift: float = 0  # Added to the threshold's log-odds, to agree best with the NLI model.

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "DistilledEntailment":
        content, weights = _DESCRIPTION.read(folder / DESCRIPTION), load_weights(folder / WEIGHTS)
        try:
            lexicon, shift = Lexicon(content["words"]), float(content["shift"])
            with torch.random.fork_rng(devices=[]):  # Leaves a training run's random numbers alone.
                network = EntailmentNetwork(torch.empty(len(lexicon.words) + 1, MEANING + TOPIC))
            network.load_state_dict(weights)
        except (KeyError, TypeError, ValueError, RuntimeError) as error:
            raise damaged(folder, f"{DESCRIPTION} does not describe its weights") from error
        return cls(network.eval().to(device), lexicon, shift)

    def save_description(self, folder: Path) -> None:
        """Write all but the weights, which the training loop writes."""
        _DESCRIPTION.write(folder / DESCRIPTION, {"shift": self.shift, "words": self.lexicon.words})

    def entailed(
        self, captions: Sequence[str], references: Sequence[Sequence[str]], beta: float
    ) -> NDArray[np.bool_]:
        """For each caption, whether one of its references entails it. None entails an empty one."""
        threshold = log_odds_of(beta) + self.shift
        odds = self.log_odds(captions, references)
        judged = np.flatnonzero(np.isfinite(odds))
        for row in judged[abs(odds[judged] - threshold) < BORDERLINE].tolist():
            odds[row] = self.log_odds([captions[row]], [references[row]])[0]
        return np.isfinite(odds) & (odds >= threshold)

    def log_odds(
        self, captions: Sequence[str], references: Sequence[Sequence[str]]
    ) -> NDArray[np.float64]:
        """The evidence that some reference entails each caption; -inf if there is no pair.

        It is a soft maximum over the references, as several near misses of the student often
        include one that the NLI model would pass.
        """
        cases = zip(captions, references, strict=True)
        queues = [likeliest_first(*case)[:MOST_REFERENCES] for case in cases]
        rows = [row for row, queue in enumerate(queues) if queue]
        rows.sort(key=lambda row: len(captions[row].split()))
        device = self.network.vectors.device
        odds = np.full(len(captions), -np.inf)
        for start in range(0, len(rows), BATCH_CAPTIONS):
            batch = rows[start : start + BATCH_CAPTIONS]
            owners = [row for row in batch for _ in queues[row]]
            pairs = self.lexicon.encode(
                [pair for row in batch for pair in queues[row]], [references[row] for row in owners]
            )
            kind = "cuda" if device.type == "cuda" else "cpu"
            with torch.inference_mode(), torch.autocast(kind, enabled=False):
                each = self.network(pairs.to(device)).cpu().numpy()  # (pairs,)
            np.logaddexp.at(odds, owners, each)
        return odds
