"""The training loop: epochs, validation, early stopping, and resuming after any interruption."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NoReturn, TypeVar

import numpy as np
import torch
from torch import Tensor

from vidcap.config.loop import LoopSettings
from vidcap.errors import VidcapError
from vidcap.files.atomic import PARTIAL_SUFFIX, remove
from vidcap.files.devices import enough_memory
from vidcap.loop.checkpoint import Checkpoint
from vidcap.loop.devices import flushed_denormals, mixed_precision, prefetched
from vidcap.loop.optimizer import Adam, MovingAverage, rate_factor
from vidcap.loop.parallel import Processes, joined
from vidcap.loop.progress import Progress
from vidcap.loop.run import Run
from vidcap.loop.task import Task
from vidcap.loop.termination import Terminated, Termination
from vidcap.loop.weights import changing, copied, save_weights

logger = logging.getLogger(__name__)
AnyTask = TypeVar("AnyTask", bound=Task[Any, Any])
_SMALLER_BATCHES = "Halve `batch_videos` and double `accumulate`, which keeps a step's videos."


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
    with flushed_denormals(), enough_memory(_SMALLER_BATCHES), joined(run) as processes:
        torch.manual_seed(run.seed)
        task = make_task()
        best_weights = _Training(task, settings, run, processes).complete()
    task.model.load_state_dict(best_weights, strict=False)  # They lack the frozen parameters.
    task.trainable.eval()
    if finish is not None:
        finish(task)
    save_weights(run.weights, task.model)
    remove(run.resume)


class _Training:
    def __init__(
        self, task: Task[Any, Any], settings: LoopSettings, run: Run, processes: Processes
    ) -> None:
        self.task, self.settings, self.run, self.processes = task, settings, run, processes
        self.step_batches = settings.accumulate * processes.count
        task.trainable.to(run.device)
        self.adam = Adam(task.parameter_groups(), settings, run.device)
        self.average = MovingAverage(task.model, settings.weight_averaging)
        tensors = [*changing(task.trainable).values(), *self.adam.tensors()]
        self.checkpoint = Checkpoint(run, settings, tensors + self.average.tensors())
        self.state = self.checkpoint.restore()
        self.termination = Termination()
        self.saved_at = time.monotonic()
        self.started_at = self.saved_at - self.state.seconds

    def complete(self) -> dict[str, Tensor]:
        """Run the epochs that are left, and return the best weights."""
        state, run, monitor = self.state, self.run, self.task.monitor
        if not self.processes.is_first:
            with self.termination:  # The first process saves, and then ends this one.
                for _ in self.train():
                    pass
            return {}
        for stale in [run.weights, run.last_good, *run.folder.glob(f".*{PARTIAL_SUFFIX}")]:
            remove(stale)
        with self.termination, closing(Progress(run, self.settings.epochs)) as progress:
            try:
                progress.record(state.history)
                for epochs in self.train():
                    validated = not state.batch
                    if validated or time.monotonic() - self.saved_at >= run.save_seconds:
                        self.save()
                    if validated:
                        progress.record(state.history)
                    self.termination.check()
                    latest = {monitor: state.history[-1][monitor]} if state.history else {}
                    progress.show(epochs, self.seconds(), latest)
            except Terminated:
                self.save()
                logger.warning("Stopped after step %d. Run it again to resume.", state.steps)
                raise
        best = state.best[monitor]
        logger.info("Kept epoch %d of %d: %s %.4g.", state.best_epoch, state.epochs, monitor, best)
        return state.best_weights

    def train(self) -> Iterator[float]:
        """Yields the epochs done whenever the state can be saved: after a step or a validation."""
        state = self.state
        if self.settings.validate_start and not state.history:
            self.validate(0)
            yield 0
        while state.epochs < self.settings.epochs and not self.out_of_patience():
            yield from self.train_epoch()
            self.validate(state.epochs + 1)
            yield state.epochs

    def train_epoch(self) -> Iterator[float]:
        task, state, device = self.task, self.state, self.run.device
        plans = task.plan_epoch(np.random.default_rng([self.run.seed, state.epochs]))
        if not len(plans):
            raise VidcapError(f"{self.run.folder}: nothing to train on. Check the training split.")
        on_cpu = device.type == "cpu"  # Where a loading thread would only take the model's core.
        own = plans[state.batch + self.processes.rank :: self.processes.count]
        batches = prefetched(lambda plan: task.load(plan).to(device), own, 0 if on_cpu else 3)
        task.trainable.train()
        with closing(batches):
            while state.batch < len(plans):
                self.step(batches, len(plans))
                if on_cpu:  # A GPU would have to be waited for: it is asked only before a save.
                    self.check_finite()
                yield state.epochs + state.batch / len(plans)
        self.check_finite()

    def step(self, batches: Iterator[object], epoch_batches: int) -> None:
        """One update, from the mean gradient of the next few batches."""
        state, processes = self.state, self.processes
        numbers = range(state.batch, min(state.batch + self.step_batches, epoch_batches))
        own = numbers[processes.rank :: processes.count]
        rows = [self.backward(next(batches), number, len(numbers)) for number in own]
        if processes.count > 1:
            figures = [{name: float(value) for name, value in row.items()} for row in rows]
            rows = [row for theirs in processes.gather(figures) for row in theirs]
            processes.sum_gradients(self.adam.weights)
        done = (state.epochs + state.batch / epoch_batches) / self.settings.epochs
        state.steps += 1
        state.batch += len(numbers)
        loss = sum(row["loss"] for row in rows)
        self.adam.update(loss, rate_factor(self.settings, state.steps, done))
        self.average.update(state.steps)
        for name, figure in (item for row in rows for item in row.items()):
            state.sums[name] = state.sums.get(name, 0) + figure
            state.counts[name] = state.counts.get(name, 0) + 1

    def backward(self, batch: object, number: int, among: int) -> dict[str, Any]:
        """Add a batch's share to the gradients, and return its figures."""
        if self.step_batches > 1:  # So that it makes no difference which process has the batch.
            seeds = np.random.SeedSequence([self.run.seed, self.state.epochs, number, 1])
            torch.manual_seed(int(seeds.generate_state(1)[0]))
        with mixed_precision(self.task.trainable, self.run.device):
            loss, figures = self.task.loss(batch)
        (loss / among).backward()
        return {
            name: value.detach().float() if isinstance(value, Tensor) else value
            for name, value in {"loss": loss, **figures}.items()
        }

    def validate(self, epoch: int) -> None:
        """Close the epoch: add its row to the history, and keep its weights if they are best."""
        task, state, device = self.task, self.state, self.run.device
        task.trainable.eval()
        gpus = [device] if device.type == "cuda" else []
        with self.average.applied(), torch.no_grad(), torch.random.fork_rng(gpus):
            scores = {}
            if self.processes.is_first:
                with self.termination.at_once():
                    scores = {name: float(value) for name, value in task.validate().items()}
            scores = self.processes.gather(scores)[0]
            if not math.isfinite(scores[task.monitor]):
                self.give_up(f"the validation {task.monitor}")
            if not state.history or scores[task.monitor] > state.best[task.monitor]:
                state.best_epoch, state.best_weights = epoch, copied(changing(task.model))
        row = {"epoch": epoch, "steps": state.steps, "seconds": round(self.seconds(), 1)}
        if self.settings.validate_start:
            row["best_epoch"] = state.best_epoch
        means = {name: float(total) / state.counts[name] for name, total in state.sums.items()}
        state.history.append(row | means | scores)
        state.batch, state.sums, state.counts = 0, {}, {}

    def out_of_patience(self) -> bool:
        since_best = [row for row in self.state.history if row["epoch"] > self.state.best_epoch]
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
        if self.processes.is_first:
            save_weights(path, self.task.model.state_dict() | state.best_weights)
        source = f"epoch {state.best_epoch}, the best" if state.history else "just before"
        raise VidcapError(
            f"{self.run.folder}: {figure} became NaN or infinite in epoch {state.epochs + 1}. "
            f"The last good weights (from {source}) are in {path}. Lower learning_rate, or add "
            "warmup_steps, and rerun."
        )
