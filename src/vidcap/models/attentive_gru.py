"""The encoder and the attentive decoder of Caglayan et al. (2019), section 3.1.1."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from vidcap.config.captioners import GruEncoderSettings
from vidcap.loop.masked import Masked
from vidcap.models.attention import AdditiveAttention
from vidcap.models.base import State, Step
from vidcap.models.bidirectional import Bidirectional
from vidcap.models.gru_decoder import GruCell, GruDecoder
from vidcap.models.memory import Memory


class GruEncoder(nn.Module):
    """E = dropout(BiGRU(F) W_e + b_e)"""

    def __init__(self, settings: GruEncoderSettings, width: int) -> None:
        super().__init__()
        self.gru = Bidirectional(nn.GRU, width, settings.hidden, settings.layers)
        self.output = nn.Linear(2 * settings.hidden, settings.hidden)
        self.dropout = nn.Dropout(settings.encoder_dropout)

    def forward(self, rows: Tensor, mask: Tensor) -> Masked:
        return Masked(self.dropout(self.output(self.gru(rows, mask))), mask)


class AttentiveGru(GruDecoder):
    """Two GRUs with attention between them, over one or more sources of width `hidden`."""

    def __init__(
        self,
        settings: GruEncoderSettings,
        widths: Mapping[str, int],
        vocabulary_size: int,
        sources: Sequence[str],
    ) -> None:
        hidden = settings.hidden
        super().__init__(settings, widths, vocabulary_size, summary=len(sources) * hidden)
        self.attentions = nn.ModuleDict(
            {name: AdditiveAttention(name, hidden, hidden, gates=3 * hidden) for name in sources}
        )
        self.second_gru = GruCell(hidden)

    def remember(self, **sources: Masked) -> Memory:
        tensors = {"summary": torch.cat([source.mean() for source in sources.values()], dim=1)}
        for name, source in sources.items():
            attention = self.attentions[name]
            assert isinstance(attention, AdditiveAttention)
            tensors |= attention.prepare(source.values, source.mask)
        return Memory(tensors)

    def advance(self, memory: Memory, state: State, word: Tensor) -> Step:
        query = self.gru(word, state["hidden"])  # h'_t
        (context, weights), *others = [attend(memory, query) for attend in self.attentions.values()]
        for other, _ in others:
            context = context + other
        hidden = self.second_gru(context, query)  # h''_t
        return Step(hidden, {"hidden": hidden}, weights)
