"""Settings of rewards and of the entailment classifier, and the registry of rewards."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, SerializeAsAny

from vidcap.config.base import Choice, NonNegative, Settings, Share
from vidcap.config.loop import LoopSettings
from vidcap.config.registry import Registry


class RewardSettings(Choice):
    weight: NonNegative = 1  # Its share in a sum of rewards.


REWARDS = Registry[RewardSettings](
    "reward",
    RewardSettings,
    {
        "cider": ("vidcap.rewards.cider:CiderReward", RewardSettings),
        "bleu4": ("vidcap.rewards.bleu:BleuReward", RewardSettings),
        "rouge_l": ("vidcap.rewards.rouge:RougeReward", RewardSettings),
    },
)
Reward = Annotated[SerializeAsAny[RewardSettings], BeforeValidator(REWARDS.validate)]


class PenaltySettings(Settings):
    """The entailment penalty, which wraps any reward. Around CIDEr-D it gives CIDEnt."""

    penalty: NonNegative | Literal["auto"] = 0.45  # The paper's lambda.
    beta: Share = 0.33
    classifier: Literal["exact", "distilled"] = "exact"


class DistillationSettings(LoopSettings):
    """The small classifier that learns the NLI model's verdicts."""


class EntailmentSettings(Settings):
    """A dataset's NLI model, and CIDEnt as its tables report it."""

    model: str = "cross-encoder/nli-MiniLM2-L6-H768"
    revision: str | None = None
    penalty: NonNegative = 0.45
    beta: Share = 0.33
    distillation: DistillationSettings = DistillationSettings()
