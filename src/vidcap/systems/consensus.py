"""Consensus decoding: of many candidates, the caption with the best expected reward.

A new video's references are unknown. They are stood in for by its neighbours' captions and, if
there are networks, by their samples. With no network this is a baseline, and imports no torch.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice, product
from typing import TYPE_CHECKING

import numpy as np

from vidcap.config.training import DecodingSettings
from vidcap.entailment.cident import Judge
from vidcap.errors import VidcapError
from vidcap.metrics.cider_ngrams import Floats
from vidcap.systems.expected_cider import BLOCK, Expectation, ExpectedCider
from vidcap.systems.neighbours import Neighbours, Weights
from vidcap.systems.splices import Splicer, Words
from vidcap.systems.system import SEED, ClipFeatures, Description, Signals, support
from vidcap.text.detokenize import ptb_text
from vidcap.text.tokenize import ptb_tokens

if TYPE_CHECKING:
    from vidcap.metrics.grounding import Grounding
    from vidcap.models.memory import Memory
    from vidcap.systems.ensemble import Ensemble, Member

Choices = list[tuple[str, float]]  # Captions and their expected rewards, the best first.

PARENTS = 24  # The candidates that are spliced.
FINALISTS = 64  # The candidates that the networks read.
JUDGED = 8  # The candidates that SigLIP and the entailment classifier read.
RIVALS = 4  # The candidates among which one may win by saying more.
JUDGING_VIDEOS = 4  # The neighbours whose captions the classifier reads them against.
AGREEING_VIDEOS = 8  # The neighbours that a caption is compared with, for its confidence.
BATCH_SAMPLES = 256  # Drawn side by side: a large model's step costs nearly as much for a few.


class Consensus:
    """Follows the settings that `neighbours` was built with, from the sets `features`."""

    def __init__(
        self,
        neighbours: Neighbours,
        features: Sequence[str],
        members: Sequence["Member"] = (),
        judge: Judge | None = None,
        grounding: "Grounding | None" = None,  # For the first of `features`.
    ) -> None:
        self.neighbours, self.settings, self.features = neighbours, neighbours.settings, features
        self.members, self.labels = members, [member.label for member in members]
        if self.settings.entailment and judge is None:
            raise VidcapError("consensus.entailment needs a classifier. Pass one as `judge`.")
        if self.settings.grounding and grounding is None:
            raise VidcapError("consensus.grounding needs a text tower. Pass one as `grounding`.")
        self._judge, self._grounding = judge, grounding
        self._references = lru_cache(maxsize=2048)(
            lambda video: [_words(caption) for caption in neighbours.captions[video]]
        )
        everyone = map(self._references, range(len(neighbours.captions)))
        self._cider = ExpectedCider(everyone, self.settings.discount)
        self._ensembles: list[Ensemble] = []
        if members:
            from vidcap.systems.ensemble import ensembles

            self._ensembles = ensembles(members)

    def describe(
        self, batch: Sequence[ClipFeatures], decoding: DecodingSettings, detailed: bool = False
    ) -> list[Description]:
        searched = [each.describe(batch, decoding, detailed) for each in self._ensembles]
        entities: list[list[tuple[str, float]]] = [[] for _ in batch]
        if self.members:
            from vidcap.systems.ensemble import predicted_entities

            entities = predicted_entities(self.members, batch)
        found = []
        for clip, tagged, drawn, *own in zip(
            batch, entities, self._sample(batch), *searched, strict=True
        ):
            beams = [caption for each in own for caption, _ in each.best]
            by_member = {label: text for each in own for label, text in each.by_member.items()}
            choices = self._detailed(self._grounded(self._choose_for(clip, beams, drawn), clip))
            found.append(
                Description(None, None, choices[: decoding.beam], tagged, by_member=by_member)
            )
        return found

    def signals(self, batch: Sequence[ClipFeatures], captions: Sequence[Sequence[str]]) -> Signals:
        found = [each.signals(batch, captions) for each in self._ensembles]
        signals = {name: np.mean([each[name] for each in found], 0) for name in chain(*found[:1])}
        weights = [self._weigh(clip) for clip in batch]
        nearest = [
            [" ".join(self.neighbours.captions[video]) for video in each.videos[:AGREEING_VIDEOS]]
            for each in weights
        ]
        expected = [
            self._under(each)([_words(caption) for caption in own])
            for each, own in zip(weights, captions, strict=True)
        ]
        signals["expected_cider"] = np.concatenate(expected)
        return signals | support("neighbours", captions, nearest)

    def _weigh(self, clip: ClipFeatures) -> Weights:
        if not self.settings.neighbours:
            return self._everyone
        return self.neighbours.weigh(clip.joined(self.features, self.neighbours.width)[0])

    def _under(self, weights: Weights) -> Expectation:
        return self._cider.under(*weights) if self.settings.neighbours else self._under_everyone

    def _sample(self, batch: Sequence[ClipFeatures]) -> list[list[str]]:
        """Each clip's samples, from all the ensembles."""
        count, drawn = self.settings.samples, [list[str]() for _ in batch]
        batched = self.settings.batched
        size = max(1, BATCH_SAMPLES // count) if batched else 1
        for ensemble, first in product(self._ensembles, range(0, len(batch), size)):
            some = batch[first : first + size]
            if batched:
                found = ensemble.draw(some, count)
            else:
                found = ensemble.sample(ensemble.encode(some), count, ensemble.generator(SEED))
            for row, captions in enumerate(found, first):
                drawn[row] += captions
        return drawn

    def _choose_for(
        self, clip: ClipFeatures, beams: Sequence[str], drawn: Sequence[str]
    ) -> Choices:
        readers = self._ensembles if self.settings.fluency else ()
        seen = {ensemble: ensemble.encode([clip]) for ensemble in readers}
        if self.settings.neighbours:
            weights = self._weigh(clip)
            heaviest = weights.videos[: self.settings.candidate_videos]
            written = [
                caption for video in heaviest.tolist() for caption in self._references(video)
            ]
            return self._choose(weights, written, beams, drawn, seen)
        if not self.members:
            return self._constant
        return self._choose(self._everyone, self._typical, beams, drawn, seen)

    def _choose(
        self,
        weights: Weights,
        written: Sequence[Words],  # By people.
        beams: Sequence[str],
        drawn: Sequence[str],
        seen: Mapping["Ensemble", Sequence["Memory"]],  # By those that judge fluency.
    ) -> Choices:
        settings = self.settings
        samples = [_words(each) for each in drawn]
        share = settings.sample_share if samples else 0.0
        by_neighbours = self._under(weights)

        def expected(candidates: Sequence[Words]) -> Floats:
            by_samples = self._cider.matrix(candidates, [samples])[:, 0] if share else 0.0
            return (1 - share) * by_neighbours(candidates) + share * by_samples

        def spelt(candidates: Sequence[Words]) -> list[str]:
            if not settings.keep_style:
                return [ptb_text(each) for each in candidates]
            own, theirs = {_words(text): text for text in reversed([*beams, *drawn])}, self._styles
            return [
                own.get(each) or theirs.get(hash(each)) or ptb_text(each) for each in candidates
            ]

        generated = [*map(_words, beams), *(samples if settings.candidate_samples else ())]
        candidates, scores = self._search(written, generated, expected)
        if seen:
            texts = [spelt(candidates)]
            fluency = np.mean([each.fluency(memories, texts) for each, memories in seen.items()], 0)
            candidates, scores = _best(candidates, scores + settings.fluency * fluency, FINALISTS)
        if settings.entailment:
            candidates = candidates[:JUDGED]
            penalties = self._penalties(spelt(candidates), weights)
            candidates, scores = _best(candidates, scores[:JUDGED] - penalties, JUDGED)
        return list(zip(spelt(candidates), scores.tolist(), strict=True))

    def _search(
        self,
        written: Sequence[Words],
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

    def _grounded(self, choices: Choices, clip: ClipFeatures) -> Choices:
        """Neighbours and samples only guess at what is seen. This looks at the frames."""
        if self._grounding is None:
            return choices
        captions, scores = zip(*choices[:JUDGED], strict=True)
        cosines = self._grounding(captions, [clip.sets[self.features[0]][0]] * len(captions))
        totals = np.add(scores, self.settings.grounding * cosines).tolist()
        return sorted(zip(captions, totals, strict=True), key=lambda choice: -choice[1])

    def _detailed(self, choices: Choices) -> Choices:
        """Of captions that are about as good, the one whose words fit the fewest videos."""
        if not self.settings.detail:
            return choices
        videos = len(self.neighbours.captions) + 1

        def told(caption: str) -> float:
            return math.fsum(
                math.log(videos / (self._videos_with[w] + 1)) for w in {*_words(caption)}
            )

        rivals = [(c, score + self.settings.detail * told(c)) for c, score in choices[:RIVALS]]
        return sorted(rivals, key=lambda choice: -choice[1]) + choices[RIVALS:]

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
    def _styles(self) -> dict[int, str]:
        """How each training caption was written, by its words' hash: a fifth of their memory."""
        return {hash(_words(text)): text for text in chain.from_iterable(self.neighbours.captions)}

    @cached_property
    def _videos_with(self) -> Counter[str]:
        bags = ({*chain.from_iterable(map(_words, own))} for own in self.neighbours.captions)
        return Counter(chain.from_iterable(bags))

    @cached_property
    def _everyone(self) -> Weights:
        count = len(self.neighbours.captions)
        return Weights(np.arange(count), np.full(count, 1 / count))

    @cached_property
    def _under_everyone(self) -> Expectation:
        return self._cider.under(*self._everyone)

    @cached_property
    def _typical(self) -> list[Words]:
        """The training captions that score best over all training videos."""
        captions, best = map(_words, chain.from_iterable(self.neighbours.captions)), list[Words]()
        while more := list(islice(captions, BLOCK)):
            pool = list(dict.fromkeys(best + more))
            best = _best(pool, self._under_everyone(pool), FINALISTS)[0]
        return best

    @cached_property
    def _constant(self) -> Choices:
        return self._choose(self._everyone, self._typical, [], [], {})


def _words(caption: str) -> Words:
    return tuple(ptb_tokens(caption))


def _best(candidates: Sequence[Words], scores: Floats, count: int) -> tuple[list[Words], Floats]:
    order = np.argsort(-scores, kind="stable")[:count]
    return [candidates[index] for index in order], scores[order]
