"""Additive attention (Bahdanau et al. 2015): equations 3 and 4 of the entailment paper."""

import torch
from torch import Tensor, nn

from vidcap.models.memory import Memory
from vidcap.models.step_linear import StepLinear


class AdditiveAttention(nn.Module):
    """Attends over encodings h_i, and gives their context as the gates of a recurrent cell.

    The cell would multiply the context by a matrix: W sum_i a_i h_i. That equals sum_i a_i (W h_i),
    so W is applied here, once a video, and not once for every word of every caption.
    """

    def __init__(self, name: str, width: int, hidden: int, gates: int) -> None:
        super().__init__()
        self.name = name  # Keeps its tensors apart from another attention's in one memory.
        self.key = nn.Linear(width, hidden)  # W_a, b_a
        self.query = StepLinear(hidden, hidden, bias=False)  # U_a
        self.energy = nn.Linear(hidden, 1, bias=False)  # w
        self.value = nn.Linear(width, gates, bias=False)

    def prepare(self, encodings: Tensor, mask: Tensor) -> dict[str, Tensor]:
        return {
            f"{self.name}.keys": 2 * self.key(encodings),  # (videos, rows, hidden)
            f"{self.name}.values": self.value(encodings),  # (videos, rows, gates)
            f"{self.name}.padding": torch.where(mask, 0.0, -torch.inf),  # (videos, rows)
        }

    def forward(self, memory: Memory, state: Tensor) -> tuple[Tensor, Tensor]:
        # The keys are gathered straight into the buffer that their sum with the query needs anyway.
        doubled = memory.each(f"{self.name}.keys").add_(self.query(state)[:, None], alpha=2)
        # e = w . tanh(x), where tanh(x) = 2 sigmoid(2x) - 1. A CPU is faster at the sigmoid, and
        # the softmax ignores the constant.
        energies = doubled.sigmoid_() @ self.energy.weight[0]  # (captions, rows)
        weights = memory.each(f"{self.name}.padding").add(energies, alpha=2).softmax(dim=1)
        context = torch.bmm(memory.to_grid(weights), memory[f"{self.name}.values"])
        return memory.from_grid(context), weights  # (captions, gates)
