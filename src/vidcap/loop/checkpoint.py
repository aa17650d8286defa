"""The state of a training, and the one file from which all of it comes back."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from vidcap.config.loop import LoopSettings
from vidcap.files.digests import digest
from vidcap.files.formats import Format, damaged
from vidcap.loop.run import Run
from vidcap.loop.weights import read_tensors, write_tensors

logger = logging.getLogger(__name__)
_RESUME = Format("resume", 1)


@dataclass
class State:
    """How far training has come."""

    steps: int = 0
    seconds: float = 0
    batch: int = 0  # Batches done in the epoch under way.
    sums: dict[str, Tensor | float] = field(default_factory=dict)  # Of that epoch's figures.
    counts: dict[str, int] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)  # A row a finished epoch.
    best_epoch: int = 0  # From 1; the start is epoch 0, where it was validated.
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def epochs(self) -> int:
        return int(self.history[-1]["epoch"]) if self.history else 0

    @property
    def best(self) -> dict[str, float]:
        return next(row for row in self.history if row["epoch"] == self.best_epoch)


class Checkpoint:
    """Saves and restores a `State`, the random generators, and `tensors`, which change in place."""

    def __init__(self, run: Run, settings: LoopSettings, tensors: Sequence[Tensor]) -> None:
        self._path, self._device = run.resume, run.device
        key = [run.key, run.seed, settings.model_dump(mode="json")]
        self._key = digest(key if run.processes == 1 else [*key, run.processes])
        self._live = {f"live/{index}": tensor for index, tensor in enumerate(tensors)}

    def save(self, state: State) -> None:
        tensors = {**self._live, "random/cpu": torch.get_rng_state()}
        if self._device.type == "cuda":
            tensors["random/cuda"] = torch.cuda.get_rng_state(self._device)
        tensors |= {f"best/{name}": tensor for name, tensor in state.best_weights.items()}
        sums = {name: float(total) for name, total in state.sums.items()}
        facts = {**vars(state), "sums": sums, "best_weights": {}}
        write_tensors(self._path, _RESUME, tensors, key=self._key, state=facts)

    def restore(self) -> State:
        """Where this training stopped, or else a fresh start."""
        if not self._path.exists():
            return State()
        tensors, facts = read_tensors(self._path, _RESUME)
        if facts["key"] != self._key:
            logger.warning("%s is from other settings, code or data: starting anew.", self._path)
            return State()
        shapes = {name: saved.shape for name, saved in tensors.items() if name.startswith("live/")}
        if shapes != {name: tensor.shape for name, tensor in self._live.items()}:
            raise damaged(self._path, "it holds another model")
        for name, tensor in self._live.items():
            tensor.copy_(tensors[name])
        torch.set_rng_state(tensors["random/cpu"])
        if self._device.type == "cuda" and "random/cuda" in tensors:
            torch.cuda.set_rng_state(tensors["random/cuda"], self._device)
        state = State(**facts["state"])
        state.best_weights = {
            name.removeprefix("best/"): tensor
            for name, tensor in tensors.items()
            if name.startswith("best/")
        }
        logger.info("Resuming from %s, after step %d.", self._path, state.steps)
        return state
