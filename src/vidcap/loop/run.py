"""Where and how one training takes place."""

from dataclasses import dataclass
from pathlib import Path

import torch

WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Run:
    folder: Path
    key: str  # Stands for the settings, code and data. Training resumes only under the same key.
    seed: int
    device: torch.device
    save_seconds: float = 180  # The most work that a kill can cost.
    processes: int = 1  # Each with a GPU of its own, if the device is one.

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def history(self) -> Path:
        return self.folder / "history.tsv"

    @property
    def tensorboard(self) -> Path:
        return self.folder / "tensorboard"

    @property
    def resume(self) -> Path:
        """The checkpoint, which exists only while training is unfinished."""
        return self.folder / "resume.safetensors"

    @property
    def last_good(self) -> Path:
        """The weights that were rescued from a training that diverged."""
        return self.folder / "last_good.safetensors"
