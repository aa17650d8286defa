"""Backbones as a user would write them. Their first feature is the frame's own number."""

import torch

from tests.video.synthetic import number_of
from vidcap.config.features import BackboneSettings, FeatureSettings
from vidcap.features.backbone import ImageBackbone, WindowBackbone


class Numbers(ImageBackbone):
    def prepare(self, image):
        return torch.tensor([number_of(image.permute(1, 2, 0).numpy()), image.float().mean()])

    def embed(self, inputs):
        return inputs


class Broken(Numbers):
    def embed(self, inputs):
        return inputs / 0


class Ends(Numbers, WindowBackbone):
    """The numbers of a window's first and last frames."""

    class Settings(BackboneSettings):
        streams = True

    window, stride, short_side = 6, 4, 24

    def embed(self, inputs):
        return inputs[:, [0, -1], 0]


def plugin(name, **settings):
    return FeatureSettings(backbone=f"{__name__}:{name}", **settings)
