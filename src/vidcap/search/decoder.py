"""Stepping one captioner, or several as one, through a batch of unfinished captions."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vidcap.models.base import Captioner, Step
from vidcap.models.memory import Memory
from vidcap.text.vocabulary import END, UNKNOWN


def drops_finished(device: torch.device) -> bool:
    """To learn which captions have ended, the host would have to wait for a GPU at every step."""
    return device.type == "cpu"


class Decoder:
    def __init__(
        self, captioners: Sequence[Captioner], memories: Sequence[Memory], slots: int = 1
    ) -> None:
        self.captioners = captioners
        self.memories = [memory.shared(slots) for memory in memories]
        self.states = [each.start(m) for each, m in zip(captioners, self.memories, strict=True)]
        self.steps: list[Step] = []  # Each member's latest.
        self.videos, self.device = memories[0].videos, memories[0].device
        self.max_length = min(captioner.max_length for captioner in captioners)

        ids = torch.arange(captioners[0].embedding.num_embeddings, device=self.device)
        self._banned_first = torch.where(ids <= UNKNOWN, -torch.inf, 0.0)
        self._banned_later = self._banned_first.masked_fill(ids == END, 0.0)

    def banned(self, position: int) -> Tensor:
        """Minus infinity for padding, start and unknown; at first for the end token too."""
        return self._banned_later if position else self._banned_first  # (vocabulary,)

    def advance(self, token: Tensor) -> Tensor:
        """Logits, (captions, vocabulary), whose softmax is the members' mean probability."""
        members = zip(self.captioners, self.memories, self.states, strict=True)
        self.steps = [captioner.step(memory, state, token) for captioner, memory, state in members]
        self.states = [step.state for step in self.steps]
        logits = [
            captioner.logits(step.hidden).float()
            for captioner, step in zip(self.captioners, self.steps, strict=True)
        ]
        if len(logits) == 1:
            return logits[0]
        total = logits[0].softmax(dim=1)
        for other in logits[1:]:
            total = total + other.softmax(dim=1)
        return total.clamp(min=torch.finfo(total.dtype).tiny).log()

    def keep(self, rows: Tensor, slots: int, cells: Tensor) -> None:
        """Go on from these rows' states, as the captions in these cells of the memory's grid."""
        self.memories = [memory.shared(slots, cells) for memory in self.memories]
        self.states = [
            {name: value.index_select(0, rows) for name, value in state.items()}
            for state in self.states
        ]
