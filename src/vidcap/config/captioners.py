"""Settings of each architecture, and the registry of captioners."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from vidcap.config.base import Choice, Count, Dropout, OneOrMore, Positive
from vidcap.config.features import VlmTowerSettings
from vidcap.config.registry import Registry


class CaptionerSettings(Choice):
    reads: ClassVar[tuple[str, ...]] = ("features",)  # "features", "entities" or both.

    hidden: Count = 1024
    embedding: Count = 512
    dropout: Dropout = 0.5
    max_length: Count = 16  # Decoder steps.
    tied_embeddings: bool = False  # The output layer's weights are the word embeddings.
    standardize: bool = False  # Centre and scale features by the training split's statistics.
    unigram_start: bool = False  # The output layer's bias starts as the words' log-frequencies.

    @property
    def reads_times(self) -> bool:
        """Whether its inputs also have "times": those of the features' rows."""
        return False


class LstmAttentionSettings(CaptionerSettings):
    projection: Count = 512


class GruSettings(CaptionerSettings):
    """The decoder that the entity paper's recurrent captioners share."""

    hidden: Count = 256
    embedding: Count = 200
    max_length: Count = 40


class PooledGruSettings(GruSettings):
    projection: Count = 512


class EntityGruSettings(GruSettings):
    reads: ClassVar[tuple[str, ...]] = ("entities",)


class GruEncoderSettings(GruSettings):
    layers: Count = 2  # Of the encoder.
    encoder_dropout: Dropout = 0.4


class GruAttentionSettings(GruEncoderSettings):
    projection: Count = 512


class TopkAttentionSettings(GruEncoderSettings):
    reads: ClassVar[tuple[str, ...]] = ("entities",)

    k: Count = 50
    entity_embedding: Count = 128


class JointAttentionSettings(GruAttentionSettings):
    reads: ClassVar[tuple[str, ...]] = ("features", "entities")

    k: Count = 30
    entity_embedding: Count = 128


class TransformerSettings(CaptionerSettings):
    embedding: Count = 1024  # Follows `hidden` unless it is given.
    dropout: Dropout = 0.3
    max_length: Count = 40
    layers: Count = 6  # Of the encoder, and of the decoder.
    heads: Count = 16
    feed_forward: Count = 4096

    @model_validator(mode="before")
    @classmethod
    def _embedding_follows_hidden(cls, value: Any) -> Any:
        if isinstance(value, dict) and "hidden" in value:
            return {"embedding": value["hidden"], **value}
        return value

    @model_validator(mode="after")
    def _heads_divide_hidden(self) -> Self:
        if self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) must be a multiple of heads ({self.heads})")
        return self


class VlmSettings(CaptionerSettings):
    """A pretrained video-language model, and the LoRA adapters that are trained on it."""

    # It brings its own sizes and output layer, so these are not among its keys.
    hidden: ClassVar[None]  # type: ignore[misc]
    embedding: ClassVar[None]  # type: ignore[misc]
    tied_embeddings: ClassVar[None]  # type: ignore[misc]
    standardize: ClassVar[None]  # type: ignore[misc]
    unigram_start: ClassVar[None]  # type: ignore[misc]

    tower: VlmTowerSettings  # The backbone of the system's features, which names the model.
    hears: bool = Field(False, exclude_if=lambda value: not value)  # If a second set is speech.
    prompt: str = "Describe the video in one sentence."
    max_length: Count = 256
    rank: Count = 16
    alpha: Positive = 16  # An adapter's output is scaled by alpha / rank.
    dropout: Dropout = 0  # Of the adapters' inputs.
    modules: OneOrMore[str] = ("q_proj", "v_proj", "o_proj", "down_proj")  # That get an adapter,
    depth: Annotated[Positive, Field(le=1)] = 1  # in this share of the layers, from the top.
    gradient_checkpointing: bool = False

    @property
    def reads_times(self) -> bool:
        return self.tower.input == "video"


class EntityVlmSettings(VlmSettings):
    reads: ClassVar[tuple[str, ...]] = ("features", "entities")

    k: Count = 8  # The likeliest entities, which the prompt lists as hints.


CAPTIONERS = Registry[CaptionerSettings](
    "captioner",
    CaptionerSettings,
    {
        "lstm_attention": ("vidcap.models.lstm_attention:LstmAttention", LstmAttentionSettings),
        "gru_attention": ("vidcap.models.gru_attention:GruAttention", GruAttentionSettings),
        "transformer": ("vidcap.models.transformer:Transformer", TransformerSettings),
        "pooled_gru": ("vidcap.models.pooled_gru:PooledGru", PooledGruSettings),
        "entity_gru": ("vidcap.models.entity_gru:EntityGru", EntityGruSettings),
        "topk_attention": ("vidcap.models.topk_attention:TopkAttention", TopkAttentionSettings),
        "joint_attention": ("vidcap.models.joint_attention:JointAttention", JointAttentionSettings),
        "vlm": ("vidcap.models.vlm:Vlm", VlmSettings),
        "entity_vlm": ("vidcap.models.vlm:Vlm", EntityVlmSettings),
    },
)
PRETRAINED = ("vlm", "entity_vlm")
Captioner = Annotated[SerializeAsAny[CaptionerSettings], BeforeValidator(CAPTIONERS.validate)]
