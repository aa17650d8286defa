"""A GRU conditioned on max-pooled features: Caglayan et al. (2019), section 3.2."""

from collections.abc import Mapping

import torch
from torch import nn

from vidcap.config.captioners import PooledGruSettings
from vidcap.loop.masked import Inputs
from vidcap.models.gru_decoder import GruDecoder
from vidcap.models.memory import Memory


class PooledGru(GruDecoder):
    def __init__(
        self, settings: PooledGruSettings, widths: Mapping[str, int], vocabulary_size: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size, summary=settings.projection)
        self.projection = nn.Linear(widths["features"], settings.projection)

    def encode(self, inputs: Inputs) -> Memory:
        features = inputs["features"]
        rows = self.projection(features.values).masked_fill(~features.mask[..., None], -torch.inf)
        return Memory({"summary": rows.amax(dim=1)})  # (videos, projection)
