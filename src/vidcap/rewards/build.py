"""The reward that training sees: a weighted sum, less the entailment penalty."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidcap.config.rewards import REWARDS, RewardSettings
from vidcap.entailment.cident import Judge, cident
from vidcap.entailment.support import ClaimJudge
from vidcap.errors import VidcapError
from vidcap.rewards.base import References, Reward
from vidcap.rewards.claims import ClaimsReward
from vidcap.rewards.grounding import ByVideo, GroundingReward


@dataclass(frozen=True)
class Penalty:
    judge: Judge
    size: float  # The paper's lambda.
    beta: float


@dataclass(frozen=True)
class Rewarded:
    values: NDArray[np.float64]  # (captions,)
    penalised: NDArray[np.bool_] | None  # (captions,), or None if there is no penalty.


@dataclass(frozen=True)
class CombinedReward:
    parts: Sequence[tuple[RewardSettings, Reward]]
    scored: References
    penalty: Penalty | None

    def __call__(
        self, ids: Sequence[str], captions: Sequence[str], ended: Sequence[bool]
    ) -> Rewarded:
        for id in ids:
            if not self.scored.get(id):
                raise VidcapError(f'The video "{id}" has no references to score against.')
        values = np.zeros(len(captions))
        for settings, reward in self.parts:
            values += settings.weight * _checked(settings, reward(ids, captions, ended), captions)
        if self.penalty is None:
            return Rewarded(values, None)
        references = [self.scored[id] for id in ids]
        entailed = self.penalty.judge.entailed(captions, references, self.penalty.beta)
        return Rewarded(cident(values, entailed, self.penalty.size), ~entailed)


def build_reward(
    rewards: Sequence[RewardSettings],
    references: References,
    scored: References | None = None,
    penalty: Penalty | None = None,
    grounding: ByVideo | None = None,
    claims: ClaimJudge | None = None,
) -> CombinedReward:
    """Statistics come from `references`; captions are compared with `scored`, if it is given."""
    if not rewards:
        raise VidcapError("`reward` is an empty list. Name at least one reward, such as cider.")
    parts = [(settings, REWARDS.create(settings, references, scored)) for settings in rewards]
    for _, reward in parts:
        if isinstance(reward, GroundingReward):
            reward.grounding = grounding
        if isinstance(reward, ClaimsReward):
            reward.judge = claims
    return CombinedReward(parts, references if scored is None else scored, penalty)


def _checked(
    settings: RewardSettings, result: object, captions: Sequence[str]
) -> NDArray[np.float64]:
    """A user's reward can return anything, and one NaN would ruin every weight of the model."""
    source = f'The reward "{settings.name}"'
    remedy = "Make it return one finite number for each caption."
    try:
        values = np.asarray(result, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise VidcapError(f"{source} did not return numbers ({error}). {remedy}") from error
    if values.shape != (len(captions),):
        raise VidcapError(
            f"{source} returned shape {values.shape} for {len(captions)} captions. {remedy}"
        )
    if not np.isfinite(values).all():
        bad = np.flatnonzero(~np.isfinite(values))[0]
        raise VidcapError(f'{source} gave {values[bad]} for "{captions[bad]}". {remedy}')
    return values
