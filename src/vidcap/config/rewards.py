"""Settings of rewards and of the entailment classifier, and the registry of rewards."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, SerializeAsAny

from vidcap.config.base import Choice, Count, NonNegative, Positive, Settings, Share
from vidcap.config.loop import LoopSettings
from vidcap.config.registry import Registry
from vidcap.config.server import SERVED, Server


class RewardSettings(Choice):
    weight: NonNegative = 1  # Its share in a sum of rewards.


REWARDS = Registry[RewardSettings](
    "reward",
    RewardSettings,
    {
        "cider": ("vidcap.rewards.cider:CiderReward", RewardSettings),
        "bleu4": ("vidcap.rewards.bleu:BleuReward", RewardSettings),
        "rouge_l": ("vidcap.rewards.rouge:RougeReward", RewardSettings),
        "claims": ("vidcap.rewards.claims:ClaimsReward", RewardSettings),
        "grounding": ("vidcap.rewards.grounding:GroundingReward", RewardSettings),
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

    samples_per_video: Count = 32  # Drawn from the first seed's cross-entropy model.
    pairs: Count = 32_000  # The most pairs that the NLI model labels for training.
    held_out_captions: Count = 1200  # Samples that get exact verdicts, at up to 20 pairs each.
    referred_share: Share = 0.3  # The least sure captions, which the NLI model has a say in.
    learning_rate: Positive = 4e-3
    schedule: Literal["constant", "inverse_sqrt", "cosine"] = "cosine"
    weight_decay: NonNegative = 0.1
    clip_norm: Positive = 1
    epochs: Count = 8


class EntailmentSettings(Settings):
    """A dataset's NLI model, and CIDEnt as its tables report it."""

    model: str = "cross-encoder/nli-MiniLM2-L6-H768"
    revision: str | None = None
    penalty: NonNegative = 0.45
    beta: Share = 0.33
    distillation: DistillationSettings = DistillationSettings()


class EmbeddingSettings(Settings):
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    revision: str | None = None


class ClaimSettings(Server):
    """The judge of claims, for the tables and for the reward."""

    model: str = "cross-encoder/nli-deberta-v3-xsmall"
    revision: str | None = None
    embeddings: EmbeddingSettings = EmbeddingSettings()  # They match words, and find the premises.
    in_tables: bool = False

    @property
    def served(self) -> str | None:
        """The name that its server has for the model, if it is `served:MODEL`."""
        kind, _, name = self.model.partition(":")
        return name if kind == SERVED else None
