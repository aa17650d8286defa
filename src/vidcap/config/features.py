"""Settings of a feature set, and the registry of backbones."""

from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, SerializeAsAny

from vidcap.config.base import Choice, Count, Positive, Settings
from vidcap.config.registry import Registry


class BackboneSettings(Choice):
    streams: ClassVar[bool] = False  # True if it reads the video itself, not the stored frames.


class PretrainedBackboneSettings(BackboneSettings):
    model: str  # A hub name or a folder.
    revision: str | None = None
    weights: str | None = None  # A local file, in place of the hub's.


class I3dSettings(BackboneSettings):
    streams: ClassVar[bool] = True

    weights: str  # A path or URL.
    window: Count = 64
    stride: Count = 64


BACKBONES = Registry[BackboneSettings](
    "backbone",
    BackboneSettings,
    {
        "timm": ("vidcap.features.timm_backbone:TimmBackbone", PretrainedBackboneSettings),
        "transformers": (
            "vidcap.features.transformers_backbone:TransformersBackbone",
            PretrainedBackboneSettings,
        ),
        "i3d": ("vidcap.features.i3d_backbone:I3dBackbone", I3dSettings),
    },
)
Backbone = Annotated[SerializeAsAny[BackboneSettings], BeforeValidator(BACKBONES.validate)]


class FeatureSettings(Settings):
    """Features come from a `backbone`, or are imported from `path`."""

    backbone: Backbone | None = None
    path: str | None = None
    width: Count | None = None  # If given, features of another width are refused.
    fps: Positive = 3
    frames: Count | None = 50  # The most rows that a video gets.
    sampling: Literal["first", "even"] = "first"
