"""Truth, claim by claim.

    Supported = the mean support that the references give to the caption's claims
    Covered = the mean support that the caption gives to the references' claims
    ClaimF1 = their harmonic mean

A claim counts once, however often a text repeats it. A stated order of two events is a claim too,
if the other side tells of both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from vidcap.entailment.support import Answer, ClaimJudge, Question
from vidcap.metrics.scores import CLAIM_METRICS, JudgedClaim, Scores
from vidcap.metrics.totals import total
from vidcap.text.claims import Claim, split_claims

Side = list[tuple[Claim, Question]]  # What is asked about one text.


@dataclass(frozen=True)
class Judged:
    claims: tuple[JudgedClaim, ...]  # The caption's.
    supported: float
    covered: float

    @property
    def f1(self) -> float:
        return float(total("ClaimF1", np.array([self.supported, self.covered]), 1)) / 100


def judge_captions(
    judge: ClaimJudge,
    captions: Sequence[str],
    references: Sequence[Sequence[str]],
    covers: int | None = None,
) -> list[Judged]:
    """Each caption against its own references. One that claims nothing scores 0.

    With `covers`, Covered is of only so many references, evenly spaced.
    """
    sides = []
    for caption, theirs in zip(captions, references, strict=True):
        some = theirs[:: -(-len(theirs) // covers) or 1] if covers else theirs
        sides += [_questions([caption], theirs), _questions(some, [caption])]
    found = _judge(judge, sides)
    return [
        Judged(claims, supported, covered)
        for (claims, supported), (_, covered) in zip(found[::2], found[1::2], strict=True)
    ]


def with_claims(
    sets: Sequence[Scores], references: Mapping[str, Sequence[str]], judge: ClaimJudge
) -> list[Scores]:
    """The same scores, with the three metrics and each caption's claims."""
    pairs = sorted({pair for each in sets for pair in zip(each.ids, each.captions, strict=True)})
    found = judge_captions(judge, [text for _, text in pairs], [references[id] for id, _ in pairs])
    judge.save()
    of = dict(zip(pairs, found, strict=True))
    return [
        _joined(each, [of[pair] for pair in zip(each.ids, each.captions, strict=True)])
        for each in sets
    ]


def _joined(scores: Scores, judged: Sequence[Judged]) -> Scores:
    if not judged:
        return replace(scores, totals=scores.totals | dict.fromkeys(CLAIM_METRICS))
    both = np.array([(each.supported, each.covered) for each in judged])  # (videos, 2)
    rows = dict(zip(CLAIM_METRICS, (both[:, :1], both[:, 1:], both), strict=True))
    totals = {name: float(total(name, own.sum(axis=0), len(own))) for name, own in rows.items()}
    return replace(
        scores,
        totals=scores.totals | totals,
        statistics=scores.statistics | rows,
        claims=tuple(each.claims for each in judged),
    )


def _questions(texts: Sequence[str], others: Sequence[str]) -> list[Side]:
    telling = tuple(text for text in others if split_claims(text).claims)
    sides = []
    for account in map(split_claims, texts):
        side = [(claim, Question(claim.text, telling)) for claim in account.claims]
        for order in account.orders:
            first, then = (account.claims[place].text for place in order)
            question = Question(f"{first}, and after that, {then}", telling, (first, then))
            side.append((account.claims[max(order)], question))  # The second to be told states it.
        sides.append(side)
    return sides


def _judge(
    judge: ClaimJudge, groups: Sequence[Sequence[Side]]
) -> list[tuple[tuple[JudgedClaim, ...], float]]:
    """For each group of texts, their claims and the mean support. The judge is called once."""
    questions = (question for group in groups for side in group for _, question in side)
    asked = list(dict.fromkeys(each for each in questions if each.texts))
    answers = dict(zip(asked, judge(asked), strict=True))
    results = []
    for group in groups:
        claims, counted = [], {}
        for number, side in enumerate(group):
            for claim, question in side:
                answer = answers.get(question, Answer(0, "unmentioned"))
                # An order whose events are not told would count against them a second time.
                if not (question.events and answer.verdict == "unmentioned"):
                    claims.append(_placed(claim, question, answer))
                    counted[number, question.claim.lower()] = answer.support
        mean = fmean(counted.values()) if counted else 0.0
        results.append((tuple(claims), mean))
    return results


def _placed(claim: Claim, question: Question, answer: Answer) -> JudgedClaim:
    spans = () if question.events else answer.doubtful
    if answer.verdict != "supported" and not spans:
        spans = ((0, len(claim.text)),)
    placed = tuple((claim.start + start, claim.start + end) for start, end in spans)
    return JudgedClaim(question.claim, answer.support, answer.verdict, placed)
