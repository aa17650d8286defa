"""How far some texts support a claim: what a judge is, and the one that runs on a CPU.

    support = sigmoid(a * evidence + b * likeness + c)

Evidence is an NLI model's log-odds of entailment, from the texts' three statements that are nearest
to the claim. It is scaled by the squared cosine with the nearest, since the model rejects at random
what a premise doesn't speak of. Likeness is the mean of three cosines: with that statement, with
the mean statement, and each word's best with any word of the texts, rare words counting most.
Likeness alone misses one false word in a copy, and evidence alone is too strict.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from vidcap.config.rewards import ClaimSettings
from vidcap.config.server import server_of
from vidcap.entailment.cache import PairCache
from vidcap.entailment.text import Pair
from vidcap.errors import VidcapError
from vidcap.files.devices import choose_device
from vidcap.files.digests import ContentDigests
from vidcap.files.endpoint import Endpoint
from vidcap.files.hub import snapshot
from vidcap.text.claims import Account, Span, Verdict, split_claims

if TYPE_CHECKING:
    from vidcap.entailment.embeddings import Embedded, Embedder
    from vidcap.entailment.nli import NliModel

WEIGHTS = (0.65, 8.0, -3.4)  # a, b and c. `python -m benchmarks.claims` cross-validates them.
PREMISES = 3
RELATED = 0.4  # Below this cosine nothing is entailed, and the NLI model is not asked.
UNRELATED_ODDS = -5.0  # Its mean answer there.
SAME_EVENT = 0.6  # Only a statement with this cosine can contradict a claim, or date it.
DOUBTFUL_MATCH = 0.5
COMMON_RARITY = 4.0  # The 50 commonest words are never the doubtful ones.
BATCH_QUESTIONS = 1024  # To bound the memory that the words' vectors take.

Vectors = Mapping[str, "Embedded"]


@dataclass(frozen=True)
class Question:
    claim: str
    texts: tuple[str, ...]  # They describe one video, and count together.
    events: tuple[str, str] | None = None  # If the claim is that these come in this order.

    @property
    def parts(self) -> list["Question"]:
        """Its two events, or else itself."""
        return [Question(claim, self.texts) for claim in self.events or (self.claim,)]


@dataclass(frozen=True)
class Answer:
    support: float  # From 0 to 1.
    verdict: Verdict
    doubtful: tuple[
        Span, ...
    ] = ()  # Places in the claim. If none are named, all of it is in doubt.


class ClaimJudge(Protocol):
    @property
    def signature(self) -> str:
        """All that the answers depend on."""

    def __call__(self, questions: Sequence[Question]) -> list[Answer]: ...

    def save(self) -> None:
        """Keep the new answers, if there is a cache."""


def open_claim_judge(settings: ClaimSettings, device: str, cache: Path | None = None) -> ClaimJudge:
    if settings.served is not None:
        from vidcap.entailment.served import ServedJudge

        server = server_of(settings.served, **settings.server)
        return ServedJudge(Endpoint(settings.served, **server))
    if settings.server:
        raise VidcapError(f"{settings.model} runs here. Only served:MODEL takes a server's keys.")
    return NliJudge(settings, device, cache)


@dataclass(frozen=True)
class Signals:
    """What the models say of a claim."""

    nearest: float  # Its cosine with the nearest statement.
    likeness: float
    unmatched: tuple[Span, ...]
    odds: float = UNRELATED_ODDS  # Of entailment, as a logarithm.
    contradiction: float = 0

    @property
    def evidence(self) -> float:
        return self.nearest**2 * self.odds


def support(
    evidence: NDArray[np.float64], likeness: NDArray[np.float64], weights: Sequence[float] = WEIGHTS
) -> NDArray[np.float64]:
    a, b, c = weights
    return np.asarray(1 / (1 + np.exp(-(a * evidence + b * likeness + c))))


class NliJudge:
    """The NLI model is loaded when the cache first lacks an answer."""

    def __init__(self, settings: ClaimSettings, device: str, cache: Path | None = None) -> None:
        self.settings, self._device, self._cache_folder = settings, choose_device(device), cache
        self.pairs_run = 0

    @property
    def signature(self) -> str:
        models = (self.settings, self.settings.embeddings)
        names = [
            f"{each.model}@{each.revision}" if each.revision else each.model for each in models
        ]
        return ",".join([*names, self._precision])

    def __call__(self, questions: Sequence[Question]) -> list[Answer]:
        answers = []
        for batch, vectors in self._batches(questions):
            plain = list(dict.fromkeys(part for each in batch for part in each.parts))
            signals = self._signals(plain, vectors)
            found = dict(zip(plain, map(_answer, signals), strict=True))
            for each in batch:
                if each.events:
                    least = min(found[part].support for part in each.parts)
                    theirs = [split_claims(text) for text in each.texts]
                    found[each] = _order(each.events, least, theirs, vectors)
                answers.append(found[each])
        return answers

    def signals(self, questions: Sequence[Question]) -> list[Signals]:
        """To fit the weights on."""
        return [each for batch in self._batches(questions) for each in self._signals(*batch)]

    def save(self) -> None:
        if self.pairs_run:
            for cache in self._caches:
                cache.save()

    def _batches(
        self, questions: Sequence[Question]
    ) -> Iterator[tuple[Sequence[Question], Vectors]]:
        for first in range(0, len(questions), BATCH_QUESTIONS):
            batch = questions[first : first + BATCH_QUESTIONS]
            texts = {text for each in batch for text in each.texts}
            told = [claim.text for text in texts for claim in split_claims(text).claims]
            asked = [part.claim for each in batch for part in each.parts]
            yield batch, self._embedder(told + asked)

    def _signals(self, questions: Sequence[Question], vectors: Vectors) -> list[Signals]:
        signals, pairs = [], {}
        for row, question in enumerate(questions):
            claims = (claim for text in question.texts for claim in split_claims(text).claims)
            told = list({claim.text.lower(): claim.text for claim in claims}.values())
            own = vectors[question.claim]
            wholes = np.array([vectors[each].whole for each in told])
            cosines = wholes @ own.whole
            nearest, central = cosines.max(), cosines.sum() / np.linalg.norm(wholes.sum(axis=0))
            best = (own.words @ np.vstack([vectors[each].words for each in told]).T).max(axis=1)
            likeness = (nearest + central + np.average(best, weights=own.rarities**2)) / 3
            doubts = compress(own.spans, (best < DOUBTFUL_MATCH) & (own.rarities > COMMON_RARITY))
            signals.append(Signals(float(nearest), float(likeness), tuple(doubts)))
            if nearest >= RELATED:
                chosen = sorted(np.argsort(-cosines, kind="stable")[:PREMISES])
                premise = " ".join(_sentence(told[each]) for each in chosen)
                pairs[row] = premise, _sentence(question.claim)
        said = self._inferences(list(pairs.values())).tolist()
        for row, (odds, contradiction) in zip(pairs, said, strict=True):
            signals[row] = replace(signals[row], odds=odds, contradiction=contradiction)
        return signals

    def _inferences(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """(pairs, 2): the log-odds of entailment, and the probability of contradiction."""
        found = np.stack([cache.get(pairs) for cache in self._caches], axis=1)
        unknown = np.isnan(found.sum(axis=1)).tolist()
        if new := list(dict.fromkeys(compress(pairs, unknown))):
            self.pairs_run += len(new)
            answers = self._nli.inferences(new, self._precision)
            for cache, column in zip(self._caches, answers.T, strict=True):
                cache.put(new, column)
            of = dict(zip(new, answers, strict=True))
            found[unknown] = [of[pair] for pair in compress(pairs, unknown)]
        return found

    @cached_property
    def _precision(self) -> str:
        from vidcap.entailment.nli import has_bfloat16

        return "bfloat16" if has_bfloat16(self._device) else "float32"

    @cached_property
    def _caches(self) -> list[PairCache]:
        if self._cache_folder is None:
            return [PairCache(None), PairCache(None)]
        found = snapshot(self.settings.model, self.settings.revision)
        name = f"{found.revision or ContentDigests().of(found.folder)}.{self._precision}"
        return [PairCache(self._cache_folder / f"{name}.{each}") for each in ("for", "against")]

    @cached_property
    def _nli(self) -> "NliModel":
        from vidcap.entailment.nli import NliModel

        folder = snapshot(self.settings.model, self.settings.revision).folder
        return NliModel(folder, self._device, "Name an NLI cross-encoder as the claims' model.")

    @cached_property
    def _embedder(self) -> "Embedder":
        from vidcap.entailment.embeddings import Embedder

        chosen = self.settings.embeddings
        return Embedder(snapshot(chosen.model, chosen.revision).folder, self._device)


def _answer(signals: Signals) -> Answer:
    value = float(support(np.array(signals.evidence), np.array(signals.likeness)))
    if value >= 0.5:
        return Answer(value, "supported")
    is_denied = signals.contradiction > 0.5 and signals.nearest >= SAME_EVENT
    return Answer(value, "contradicted" if is_denied else "unmentioned", signals.unmatched)


def _order(
    events: tuple[str, str],
    least_support: float,
    accounts: Sequence[Account],
    vectors: Vectors,
) -> Answer:
    """One text that tells the events in this order is enough. NLI models are blind to order."""
    agrees = []
    for account in accounts if least_support >= 0.5 else ():
        if len(account.claims) < 2:
            continue
        told = np.array([vectors[claim.text].whole for claim in account.claims])
        cosines = np.array([vectors[event].whole for event in events]) @ told.T  # (2, claims)
        # An event may be told twice.
        least = np.maximum(cosines.max(axis=1, keepdims=True) - 0.05, SAME_EVENT)
        firsts, thens = (np.flatnonzero(row).tolist() for row in cosines >= least)
        agrees += [account.time(a) < account.time(b) for a in firsts for b in thens if a != b]
    if any(agrees):
        return Answer(least_support, "supported")
    return Answer(0, "contradicted" if agrees else "unmentioned")


def _sentence(claim: str) -> str:
    """As the NLI model's training data is written, whatever the caption's case."""
    return f"{claim.capitalize()}."
