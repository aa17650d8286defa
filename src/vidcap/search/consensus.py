"""Consensus decoding: of many candidates, the caption with the best expected reward.

A new video's references are unknown. They are stood in for by its neighbours' captions and, if
there are networks, by their samples. With no network this is a baseline, and imports no torch.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from vidcap.config.training import DecodingSettings
from vidcap.entailment.cident import Judge
from vidcap.errors import VidcapError
from vidcap.features.file import Rows
from vidcap.metrics.cider_ngrams import Floats
from vidcap.search.consensus_cider import ExpectedCider
from vidcap.search.consensus_splice import Splicer, Words
from vidcap.search.neighbours import Neighbours, Weights
from vidcap.text.detokenize import ptb_text
from vidcap.text.tokenize import ptb_tokens

if TYPE_CHECKING:
    from vidcap.loop.masked import Inputs
    from vidcap.models.trained import TrainedModel
    from vidcap.search.consensus_networks import Witness
    from vidcap.search.ensemble import Ranked

Choices = list[tuple[str, float]]  # Captions and their expected rewards, the best first.

PARENTS = 24  # The candidates that are spliced.
FINALISTS = 64  # The candidates that the networks read.
JUDGED = 8  # The candidates that the entailment classifier reads,
JUDGING_VIDEOS = 4  # against the captions of this many neighbours.


class Consensus:
    """Follows the settings that `neighbours` was built with."""

    def __init__(
        self,
        neighbours: Neighbours,
        models: Sequence["TrainedModel"] = (),
        judge: Judge | None = None,
    ) -> None:
        self.neighbours, self.settings, self.models = neighbours, neighbours.settings, tuple(models)
        if self.settings.entailment and judge is None:
            raise VidcapError("consensus.entailment needs a classifier. Pass one as `judge`.")
        self._judge = judge
        self._references = [[_words(caption) for caption in each] for each in neighbours.captions]
        self._cider = ExpectedCider(self._references, self.settings.discount)
        self._networks = None
        if models:
            from vidcap.search.consensus_networks import Networks

            self._networks = Networks(models)

    def rank(self, inputs: Sequence["Inputs"], settings: DecodingSettings) -> list[list["Ranked"]]:
        """As `Ensemble.rank`. After each model's inputs comes one more entry, the neighbours'."""
        from vidcap.search.consensus_networks import one_video
        from vidcap.search.ensemble import Ranked

        ranked = []
        for video in range(len(inputs[-1]["features"].mask)):
            *own, last = (one_video(batch, video) for batch in inputs)
            rows = last["features"].values[0].cpu().numpy()
            ranked.append([Ranked(*choice, ()) for choice in self.choose(rows, own, settings)])
        return ranked

    def choose(self, rows: Rows, inputs: Sequence["Inputs"], settings: DecodingSettings) -> Choices:
        """One video's best captions, at most `beam`, from its features and each model's inputs."""
        if len(inputs) != len(self.models):
            raise ValueError(f"{len(inputs)} inputs for {len(self.models)} models")
        witnesses = self._networks.watch(inputs) if self._networks else []
        if self.settings.neighbours:
            weights = self.neighbours.weigh(rows)
            heaviest = weights.videos[: self.settings.candidate_videos]
            found = [caption for video in heaviest for caption in self._references[video]]
            choices = self._choose(weights, found, witnesses, settings)
        elif witnesses:
            choices = self._choose(self._everyone, self._typical, witnesses, settings)
        else:
            choices = self._constant
        return choices[: settings.beam]

    def _choose(
        self,
        weights: Weights,
        found: Sequence[Words],
        witnesses: Sequence["Witness"],
        decoding: DecodingSettings,
    ) -> Choices:
        settings = self.settings
        beams = [_words(each) for witness in witnesses for each in witness.beams(decoding)]
        drawn = [each for witness in witnesses for each in witness.samples(settings.samples)]
        samples = [_words(each) for each in drawn]
        share = settings.sample_share if samples else 0.0
        by_neighbours = self._cider.under(*weights)

        def expected(candidates: Sequence[Words]) -> Floats:
            by_samples = self._cider.matrix(candidates, [samples])[:, 0] if share else 0.0
            return (1 - share) * by_neighbours(candidates) + share * by_samples

        candidates, scores = self._search(found, [*beams, *samples], expected)
        if witnesses and settings.fluency:
            texts = [ptb_text(each) for each in candidates]
            fluency = np.mean([witness.fluency(texts) for witness in witnesses], axis=0)
            candidates, scores = _best(candidates, scores + settings.fluency * fluency, FINALISTS)
        if settings.entailment:
            candidates = candidates[:JUDGED]
            penalties = self._penalties([ptb_text(each) for each in candidates], weights)
            candidates, scores = _best(candidates, scores[:JUDGED] - penalties, JUDGED)
        return list(zip(map(ptb_text, candidates), scores.tolist(), strict=True))

    def _search(
        self,
        written: Sequence[Words],  # By people.
        generated: Sequence[Words],
        expected: Callable[[Sequence[Words]], Floats],
    ) -> tuple[list[Words], Floats]:
        """The finalists among these captions and their splices."""
        pool = [each for each in dict.fromkeys([*written, *generated]) if each]
        if not pool:
            raise VidcapError("The training captions hold no words. Check the annotations.")
        candidates, scores = _best(pool, expected(pool), FINALISTS)
        splicer = Splicer(written if self.settings.splices else ())
        for _ in range(self.settings.splices):
            known = set(candidates)
            if new := [each for each in splicer.splices(candidates[:PARENTS]) if each not in known]:
                scores = np.concatenate([scores, expected(new)])
                candidates, scores = _best(candidates + new, scores, FINALISTS)
        return candidates, scores

    def _penalties(self, captions: Sequence[str], weights: Weights) -> Floats:
        """The penalty times the chance that a video like this one does not entail the caption."""
        penalty = self.settings.entailment
        assert penalty and self._judge
        videos, shares = weights.videos[:JUDGING_VIDEOS], weights.values[:JUDGING_VIDEOS].clip(0)
        sets = [self.neighbours.captions[video] for video in videos]
        repeated = [caption for caption in captions for _ in sets]
        entailed = self._judge.entailed(repeated, sets * len(captions), penalty.beta)
        unentailed = ~entailed.reshape(len(captions), len(sets))
        return np.asarray(float(penalty.penalty) * (unentailed @ shares) / shares.sum())

    @cached_property
    def _everyone(self) -> Weights:
        count = len(self._references)
        return Weights(np.arange(count), np.full(count, 1 / count))

    @cached_property
    def _typical(self) -> list[Words]:
        """The training captions that score best over all training videos."""
        captions = list(dict.fromkeys(chain.from_iterable(self._references)))
        return _best(captions, self._cider.under(*self._everyone)(captions), FINALISTS)[0]

    @cached_property
    def _constant(self) -> Choices:
        return self._choose(self._everyone, self._typical, [], DecodingSettings())


def _words(caption: str) -> Words:
    return tuple(ptb_tokens(caption))


def _best(candidates: Sequence[Words], scores: Floats, count: int) -> tuple[list[Words], Floats]:
    order = np.argsort(-scores, kind="stable")[:count]
    return [candidates[index] for index in order], scores[order]
