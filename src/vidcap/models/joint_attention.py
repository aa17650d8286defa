"""The two papers joined: a decoder that attends to frames and to predicted entities."""

from collections.abc import Mapping

from torch import nn

from vidcap.config.captioners import JointAttentionSettings
from vidcap.loop.masked import Inputs, Masked
from vidcap.models.attentive_gru import AttentiveGru, GruEncoder
from vidcap.models.memory import Memory
from vidcap.models.top_entities import TopEntities


class JointAttention(AttentiveGru):
    def __init__(
        self, settings: JointAttentionSettings, widths: Mapping[str, int], vocabulary_size: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size, sources=["frames", "entities"])
        self.projection = nn.Linear(widths["features"], settings.projection)
        self.encoder = GruEncoder(settings, settings.projection)
        self.top = TopEntities(settings.k, widths["entities"], settings.entity_embedding)
        self.entity_encoder = nn.Sequential(
            nn.Linear(settings.entity_embedding, settings.hidden),
            nn.Dropout(settings.encoder_dropout),
        )

    def encode(self, inputs: Inputs) -> Memory:
        features = inputs["features"]
        entities, scores = self.top(inputs["entities"])
        # Entities are a set, so no GRU reads them; each counts as much as the tagger believes it.
        believed = self.entity_encoder(entities.values * scores[..., None])  # (videos, k, hidden)
        return self.remember(
            frames=self.encoder(self.projection(features.values), features.mask),
            entities=Masked(believed, entities.mask),
        )
