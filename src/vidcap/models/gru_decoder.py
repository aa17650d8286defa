"""The GRU decoder of Caglayan et al. (2019), without attention (their section 3.2)."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from vidcap.config.captioners import GruSettings
from vidcap.models.base import Captioner, State, Step
from vidcap.models.memory import Memory
from vidcap.models.packed import Packed
from vidcap.models.step_linear import StepLinear


class GruCell(nn.Module):
    """PyTorch's GRU cell, given its input already as gates, which can be made outside the loop."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.state_gates = StepLinear(hidden, 3 * hidden)

    def forward(self, gates: Tensor, state: Tensor) -> Tensor:
        sizes = [2 * state.shape[1], state.shape[1]]
        switches, content = gates.split(sizes, dim=1)
        own_switches, own_content = self.state_gates(state).split(sizes, dim=1)
        reset, keep = (switches + own_switches).sigmoid().chunk(2, dim=1)
        candidate = torch.addcmul(content, reset, own_content).tanh()
        return torch.addcmul(candidate, keep, state - candidate)


class GruDecoder(Captioner):
    """Sees the video through its first state, made from the memory's "summary" of it."""

    def __init__(
        self, settings: GruSettings, widths: Mapping[str, int], vocabulary_size: int, summary: int
    ) -> None:
        super().__init__(settings, widths, vocabulary_size, output_width=settings.embedding)
        self.first_state = nn.Linear(summary, settings.hidden)
        self.word_gates = StepLinear(settings.embedding, 3 * settings.hidden)
        self.gru = GruCell(settings.hidden)
        self.readout = StepLinear(settings.hidden, settings.embedding)

    def start(self, memory: Memory) -> State:
        first = self.first_state(memory["summary"]).tanh()  # (videos, hidden)
        return {"hidden": first.index_select(0, memory.owners)}

    def step(self, memory: Memory, state: State, token: Tensor) -> Step:
        step = self.advance(memory, state, self.word_gates(self.embedding(token)))
        return step._replace(hidden=self.readout(step.hidden).tanh())

    def forward(self, memory: Memory, captions: Packed) -> Tensor:
        words = self.word_gates(self.embedding(captions.previous))
        return torch.tanh(self.readout(self.unroll(self.advance, memory, captions, words)))

    def advance(self, memory: Memory, state: State, word: Tensor) -> Step:
        """The part of a step that has to wait for the step before."""
        hidden = self.gru(word, state["hidden"])
        return Step(hidden, {"hidden": hidden})
