"""A captioner: a GRU that starts from the mean of the frames' features."""

from torch import nn

from vidcap.config.captioners import CaptionerSettings
from vidcap.models.base import Captioner, Step
from vidcap.models.memory import Memory


class MeanGru(Captioner):
    class Settings(CaptionerSettings):  # Its defaults; new keys would go here too.
        hidden: int = 256
        embedding: int = 128

    def __init__(self, settings, widths, vocabulary_size):
        super().__init__(settings, widths, vocabulary_size)
        self.first = nn.Linear(widths["features"], settings.hidden)
        self.cell = nn.GRUCell(settings.embedding, settings.hidden)

    def encode(self, inputs):
        return Memory({"video": self.first(inputs["features"].mean()).tanh()})  # a row a video

    def start(self, memory):
        return {"hidden": memory.each("video")}  # a row a caption

    def step(self, memory, state, token):
        hidden = self.cell(self.embedding(token), state["hidden"])
        return Step(hidden, {"hidden": hidden})
