"""Translation from the k best entities to a caption: Caglayan et al. (2019), section 3.3.2."""

from collections.abc import Mapping

from vidcap.config.captioners import TopkAttentionSettings
from vidcap.loop.masked import Inputs
from vidcap.models.attentive_gru import AttentiveGru, GruEncoder
from vidcap.models.memory import Memory
from vidcap.models.top_entities import TopEntities


class TopkAttention(AttentiveGru):
    def __init__(
        self, settings: TopkAttentionSettings, widths: Mapping[str, int], vocabulary_size: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size, sources=["entities"])
        self.top = TopEntities(settings.k, widths["entities"], settings.entity_embedding)
        self.encoder = GruEncoder(settings, settings.entity_embedding)

    def encode(self, inputs: Inputs) -> Memory:
        entities, _ = self.top(inputs["entities"])
        return self.remember(entities=self.encoder(entities.values, entities.mask))
