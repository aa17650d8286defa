"""The training loop: epochs, validation, early stopping, and resuming after any interruption."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, NoReturn, TypeVar

import numpy as np
import torch
from torch import Tensor

from vidcap.config.loop import LoopSettings
from vidcap.errors import VidcapError
from vidcap.files.atomic import PARTIAL_SUFFIX, remove
from vidcap.loop.checkpoint import Checkpoint
from vidcap.loop.devices import flushed_denormals, mixed_precision, prefetched
from vidcap.loop.optimizer import Adam, MovingAverage, rate_factor
from vidcap.loop.progress import Curves, Progress
from vidcap.loop.run import Run
from vidcap.loop.task import Task
from vidcap.loop.termination import Terminated, Termination
from vidcap.loop.weights import copied, save_weights

logger = logging.getLogger(__name__)
AnyTask = TypeVar("AnyTask", bound=Task[Any, Any])


def fit(
    make_task: Callable[[], AnyTask],
    settings: LoopSettings,
    run: Run,
    finish: Callable[[AnyTask], object] | None = None,
) -> None:
    """Train, or go on training, and leave the best epoch's weights in `run.folder`.

    `finish` writes the caller's other outputs. It gets the task with its best weights, while the
    checkpoint still exists, so that a kill in the meantime costs no training.
    """
    with flushed_denormals():
        torch.manual_seed(run.seed)
        task = make_task()
        best_weights = _Training(task, settings, run).complete()
    task.model.load_state_dict(best_weights)
    task.trainable.eval()
    if finish is not None:
        finish(task)
    save_weights(run.weights, best_weights)
    remove(run.resume)


class _Training:
    def __init__(self, task: Task[Any, Any], settings: LoopSettings, run: Run) -> None:
        self.task, self.settings, self.run = task, settings, run
        task.trainable.to(run.device)
        self.adam = Adam(task.parameter_groups(), settings, run.device)
        self.average = MovingAverage(task.model, settings.weight_averaging)
        tensors = [*task.trainable.state_dict().values(), *self.adam.tensors()]
        self.checkpoint = Checkpoint(run, settings, tensors + self.average.tensors())
        self.state = self.checkpoint.restore()
        for stale in [run.weights, run.last_good, *run.folder.glob(f".*{PARTIAL_SUFFIX}")]:
            remove(stale)
        self.curves = Curves(run)
        self.progress = Progress(settings.epochs)
        self.termination = Termination()
        self.saved_at = time.monotonic()
        self.started_at = self.saved_at - self.state.seconds

    def complete(self) -> dict[str, Tensor]:
        """Run the epochs that are left, and return the best weights."""
        state, monitor = self.state, self.task.monitor
        self.curves.write(state.history)
        with self.termination, closing(self.progress):
            try:
                while state.epochs < self.settings.epochs and not self.out_of_patience():
                    self.train_epoch()
                    self.validate()
                    self.save()
                    self.curves.write(state.history)
            except Terminated:
                self.save()
                logger.warning("Stopped after step %d. Run it again to resume.", state.steps)
                raise
        best = state.history[state.best_epoch - 1][monitor]
        logger.info("Kept epoch %d of %d: %s %.4g.", state.best_epoch, state.epochs, monitor, best)
        return state.best_weights

    def train_epoch(self) -> None:
        task, state, device = self.task, self.state, self.run.device
        plans = task.plan_epoch(np.random.default_rng([self.run.seed, state.epochs]))
        if not len(plans):
            raise VidcapError(f"{self.run.folder}: nothing to train on. Check the training split.")
        latest = {task.monitor: state.history[-1][task.monitor]} if state.history else {}
        on_cpu = device.type == "cpu"  # Where a loading thread would only take the model's core.
        batches = prefetched(
            lambda plan: task.load(plan).to(device), plans[state.batch :], ahead=0 if on_cpu else 3
        )
        task.trainable.train()
        with closing(batches):
            for batch in batches:
                self.step(batch, (state.epochs + state.batch / len(plans)) / self.settings.epochs)
                if on_cpu:  # A GPU would have to be waited for: it is asked only before a save.
                    self.check_finite()
                self.termination.check()
                if time.monotonic() - self.saved_at >= self.run.save_seconds:
                    self.save()
                self.progress.show(state.epochs + state.batch / len(plans), self.seconds(), latest)
        self.check_finite()

    def step(self, batch: object, done: float) -> None:
        state = self.state
        state.steps += 1
        state.batch += 1
        with mixed_precision(self.run.device):
            loss, figures = self.task.loss(batch)
        self.adam.step(loss, rate_factor(self.settings, state.steps, done))
        self.average.update(state.steps)
        for name, value in {"loss": loss, **figures}.items():
            figure = value.detach().float() if isinstance(value, Tensor) else value
            state.sums[name] = state.sums.get(name, 0) + figure
            state.counts[name] = state.counts.get(name, 0) + 1

    def validate(self) -> None:
        """Close the epoch: add its row to the history, and keep its weights if they are best."""
        task, state, device = self.task, self.state, self.run.device
        task.trainable.eval()
        gpus = [device] if device.type == "cuda" else []
        with self.average.applied(), torch.no_grad(), torch.random.fork_rng(gpus):
            with self.termination.at_once():
                scores = {name: float(value) for name, value in task.validate().items()}
            score = scores[task.monitor]
            if not math.isfinite(score):
                self.give_up(f"the validation {task.monitor}")
            if not state.history or score > state.history[state.best_epoch - 1][task.monitor]:
                state.best_epoch = state.epochs + 1
                state.best_weights = copied(task.model.state_dict())
        row = {"epoch": state.epochs + 1, "steps": state.steps, "seconds": round(self.seconds(), 1)}
        means = {name: float(total) / state.counts[name] for name, total in state.sums.items()}
        state.history.append(row | means | scores)
        state.batch, state.sums, state.counts = 0, {}, {}

    def out_of_patience(self) -> bool:
        since_best = self.state.history[self.state.best_epoch :]
        waited = sum(row["steps"] >= self.settings.min_steps for row in since_best)
        return waited >= self.settings.patience

    def seconds(self) -> float:
        return time.monotonic() - self.started_at

    def save(self) -> None:
        self.check_finite()
        self.state.seconds = self.seconds()
        self.checkpoint.save(self.state)
        self.saved_at = time.monotonic()

    def check_finite(self) -> None:
        if self.adam.diverged.item():
            self.give_up("the loss or its gradient")

    def give_up(self, figure: str) -> NoReturn:
        state, path = self.state, self.run.last_good
        save_weights(path, state.best_weights or self.task.model)
        source = f"epoch {state.best_epoch}, the best" if state.history else "just before"
        raise VidcapError(
            f"{self.run.folder}: {figure} became NaN or infinite in epoch {state.epochs + 1}. "
            f"The last good weights (from {source}) are in {path}. Lower learning_rate, or add "
            "warmup_steps, and rerun."
        )
