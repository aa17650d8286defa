"""The attention LSTM of Pasunuru and Bansal (2017), section 1 of their supplement."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vidcap.config.captioners import LstmAttentionSettings
from vidcap.loop.masked import Inputs
from vidcap.models.attention import AdditiveAttention
from vidcap.models.base import Captioner, State, Step
from vidcap.models.bidirectional import Bidirectional
from vidcap.models.memory import Memory
from vidcap.models.packed import Packed
from vidcap.models.step_linear import StepLinear


class LstmAttention(Captioner):
    def __init__(
        self, settings: LstmAttentionSettings, widths: Mapping[str, int], vocabulary_size: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size)
        hidden = settings.hidden
        self.projection = nn.Linear(widths["features"], settings.projection)
        self.encoder = Bidirectional(nn.LSTM, settings.projection, hidden)
        # The decoder's gates are a sum of three parts: from the context, the word and the state.
        self.attention = AdditiveAttention("frames", 2 * hidden, hidden, gates=4 * hidden)
        self.word_gates = StepLinear(settings.embedding, 4 * hidden)
        self.state_gates = StepLinear(hidden, 4 * hidden, bias=False)
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.08, 0.08)

    def encode(self, inputs: Inputs) -> Memory:
        features = inputs["features"]
        projected = self.dropout(self.projection(features.values))  # (videos, rows, projection)
        encodings = self.dropout(self.encoder(projected, features.mask))  # (videos, rows, 2 hidden)
        return Memory(self.attention.prepare(encodings, features.mask))

    def start(self, memory: Memory) -> State:
        zeros = torch.zeros(len(memory.owners), self.output_width, device=memory.device)
        return {"hidden": zeros, "cell": zeros}

    def step(self, memory: Memory, state: State, token: Tensor) -> Step:
        return self._advance(memory, state, self._words(token))

    def forward(self, memory: Memory, captions: Packed) -> Tensor:
        return self.unroll(self._advance, memory, captions, self._words(captions.previous))

    def _words(self, tokens: Tensor) -> Tensor:
        gates: Tensor = self.word_gates(self.dropout(self.embedding(tokens)))
        return gates

    def _advance(self, memory: Memory, state: State, word: Tensor) -> Step:
        """Equation 2. The attention is queried with the previous state."""
        context, weights = self.attention(memory, state["hidden"])
        gates = word + context + self.state_gates(state["hidden"])  # (captions, 4 hidden)
        write, keep, candidate, show = gates.chunk(4, dim=1)
        cell = keep.sigmoid() * state["cell"] + write.sigmoid() * candidate.tanh()
        hidden = show.sigmoid() * cell.tanh()
        return Step(hidden, {"hidden": hidden, "cell": cell}, weights)
