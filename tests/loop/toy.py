"""A small regression with dropout and tied weights."""

import os
import signal

import torch
from torch import nn

from vidcap.config.loop import LoopSettings
from vidcap.loop.fit import fit
from vidcap.loop.run import Run

CPU = torch.device("cpu")
BATCHES = 5
SETTINGS = LoopSettings(
    learning_rate=0.03, schedule="cosine", warmup_steps=3, weight_averaging=0.8, epochs=4
)


class Toy:
    monitor = "score"

    def __init__(self, scores=None, on_loss=None, on_validate=None):
        self.model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(0.1), nn.Linear(4, 4))
        self.model[2].weight = self.model[0].weight
        self.trainable = nn.ModuleList([self.model, nn.Linear(4, 1)])
        self.data = torch.randn(8 * BATCHES, 4)
        self.scores = scores and iter(scores)
        self.on_loss, self.on_validate = on_loss, on_validate
        self.steps, self.validated = 0, []

    def parameter_groups(self):
        helper = {"params": self.trainable[1].parameters(), "lr": 0.1}
        return [{"params": self.model.parameters()}, helper]

    def plan_epoch(self, rng):
        return rng.permutation(len(self.data)).reshape(BATCHES, -1).tolist()

    def load(self, plan):
        return self.data[plan]

    def loss(self, batch):
        self.steps += 1
        output = self.model(batch)
        error = (output - batch).square().mean()
        loss = error + self.trainable[1](output).square().mean()
        return self.on_loss(self, loss) if self.on_loss else loss, {"error": error, "half": 0.5}

    def validate(self):
        torch.rand(1)  # As a validation that samples would.
        self.validated.append(self.model[0].weight.clone())
        if self.on_validate:
            self.on_validate(self)
        error = (self.model(self.data) - self.data).square().mean().item()
        return {"score": next(self.scores) if self.scores else -error}


def train_until(folder, number, moment, count):
    """Train, and send this process a signal the `count`th time that `moment` comes."""
    seen = []

    def reach(now):
        seen.append(now)
        if now == moment and seen.count(now) == count:
            os.kill(os.getpid(), number)

    fsync = os.fsync
    os.fsync = lambda file: (reach("write"), fsync(file))
    fit(
        lambda: Toy(None, lambda _, loss: reach("step") or loss, lambda _: reach("validation")),
        SETTINGS,
        Run(folder, "key", 1, CPU, save_seconds=0 if number == signal.SIGKILL else 1000),
        finish=lambda _: reach("finish"),
    )
