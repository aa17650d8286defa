"""A captioner as a user would write one, outside the package."""

from torch import nn

from vidcap.models.base import Captioner, Step
from vidcap.models.memory import Memory


class MeanGru(Captioner):
    def __init__(self, settings, widths, vocabulary_size):
        super().__init__(settings, widths, vocabulary_size)
        self.first = nn.Linear(widths["features"], settings.hidden)
        self.cell = nn.GRUCell(settings.embedding, settings.hidden)

    def encode(self, inputs):
        return Memory({"video": self.first(inputs["features"].mean()).tanh()})

    def start(self, memory):
        return {"hidden": memory.each("video")}

    def step(self, memory, state, token):
        hidden = self.cell(self.embedding(token), state["hidden"])
        return Step(hidden, {"hidden": hidden})
