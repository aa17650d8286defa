"""The GRU sequence-to-sequence model of Caglayan et al. (2019), section 3.1.1."""

from collections.abc import Mapping

from torch import nn

from vidcap.config.captioners import GruAttentionSettings
from vidcap.loop.masked import Inputs
from vidcap.models.attentive_gru import AttentiveGru, GruEncoder
from vidcap.models.memory import Memory


class GruAttention(AttentiveGru):
    def __init__(
        self, settings: GruAttentionSettings, widths: Mapping[str, int], vocabulary_size: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size, sources=["frames"])
        self.projection = nn.Linear(widths["features"], settings.projection)
        self.encoder = GruEncoder(settings, settings.projection)

    def encode(self, inputs: Inputs) -> Memory:
        features = inputs["features"]
        return self.remember(frames=self.encoder(self.projection(features.values), features.mask))
