"""A user's own classes. Tests copy this file into a project."""

import signal
from pathlib import Path

from vidcap.features.backbone import ImageBackbone
from vidcap.rewards.cider import CiderReward


class Colours(ImageBackbone):
    """The cheapest backbone: a frame's mean colour."""

    def prepare(self, image):
        return image.float().mean((1, 2))

    def embed(self, inputs):
        return inputs


class PausingCider(CiderReward):
    """CIDEr-D, but a project's first training waits in its third step until it gets a signal."""

    calls = 0

    def __call__(self, *arguments):
        self.calls += 1
        if self.calls == 3 and not Path("paused").exists():
            Path("paused").touch()
            signal.pause()
        return super().__call__(*arguments)
