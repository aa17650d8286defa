"""What a backbone has to provide. A user's `module:Class` subclasses one of these."""

from abc import ABC, abstractmethod
from pathlib import Path

import torch
from torch import Tensor

from vidcap.config.features import BackboneSettings


class ImageBackbone(ABC):
    """Gives one row of features a frame. A subclass puts its network on `device`, in eval mode.

    To have settings of its own, it names a subclass of BackboneSettings as its `Settings`.
    """

    def __init__(self, settings: BackboneSettings, device: torch.device) -> None:
        self.device = device
        self.batch_size = 8 if device.type == "cpu" else 64

    @abstractmethod
    def prepare(self, image: Tensor) -> Tensor:
        """Make one input, on the CPU, from an RGB frame: (3, height, width) uint8."""

    @abstractmethod
    def embed(self, inputs: Tensor) -> Tensor:
        """From N stacked inputs on the device to (N, D). Gradients are off."""


class SoundBackbone(ImageBackbone):
    """Gives one row for a clip, and sees no frame. Its settings have `streams = True`."""

    @abstractmethod
    def hear(self, video: Path | None, start: float, end: float | None) -> Tensor:
        """Frames in memory have no file, and so no sound."""

    def prepare(self, image: Tensor) -> Tensor:
        raise NotImplementedError

    def embed(self, inputs: Tensor) -> Tensor:
        return inputs


class WindowBackbone(ImageBackbone):
    """Gives one row for each `window` prepared frames: its inputs are (N, window, ...).

    Its settings have `streams = True`, and its frames come straight from the video.
    """

    window: int
    stride: int
    short_side: int  # The decoder scales frames to this.
    loops = True  # If not, a clip that is shorter than a window is stretched.
