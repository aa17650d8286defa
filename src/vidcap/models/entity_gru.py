"""A GRU conditioned on the tagger's scores: Caglayan et al. (2019), section 3.3.1."""

from collections.abc import Mapping

from vidcap.config.captioners import EntityGruSettings
from vidcap.loop.masked import Inputs
from vidcap.models.gru_decoder import GruDecoder
from vidcap.models.memory import Memory


class EntityGru(GruDecoder):
    def __init__(
        self, settings: EntityGruSettings, widths: Mapping[str, int], vocabulary_size: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size, summary=widths["entities"])

    def encode(self, inputs: Inputs) -> Memory:
        return Memory({"summary": inputs["entities"].values[:, 0]})  # (videos, entities)
