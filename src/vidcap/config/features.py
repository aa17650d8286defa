"""Settings of a feature set, and the registry of backbones."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from vidcap.config.base import Choice, Count, Positive, Settings
from vidcap.config.registry import Registry

SHORT_SIDE = 384  # Of stored frames, at most.
Precision = Literal["float32", "bfloat16", "int8"]
Sampling = Literal["first", "even", "ends", "change"]


class BackboneSettings(Choice):
    streams: ClassVar[bool] = False  # True if it reads the video itself, not the stored frames.
    native_fps: ClassVar[float | None] = None  # The rate it was trained at: the default `fps`.


class PretrainedBackboneSettings(BackboneSettings):
    model: str  # A hub name or a folder.
    revision: str | None = None
    weights: str | None = None  # A local file, in place of the hub's.


class TransformersSettings(PretrainedBackboneSettings):
    # The model's own summary vector, the mean of its patches, or the two side by side.
    pooling: Literal["summary", "mean", "both"] = "summary"


class XclipSettings(TransformersSettings):
    streams: ClassVar[bool] = True
    native_fps: ClassVar[float | None] = 1.0  # Its 8 frames spanned clips of 10 s.

    pooling: Literal["summary"] = "summary"


class WhisperSettings(PretrainedBackboneSettings):
    streams: ClassVar[bool] = True

    weights: None = None


class VlmTowerSettings(BackboneSettings):
    """The vision tower of a pretrained video-language model."""

    model: str  # A hub name or a folder.
    revision: str | None = None
    # On the fast path, frames become squares with this side, or the nearest that the tower takes.
    # On the plain one they keep their shape, and have at most such a square's area.
    size: Count = 384
    # `video` is as the model's own processor has it, with the frames' times. `images` is squares
    # with no times. What is stored without this key had `images`; a config gets `video`.
    input: Literal["images", "video"] = Field("images", exclude_if=lambda value: value == "images")
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto"  # Of the frozen weights.


def fit_a_vlm(backbones: list[BackboneSettings | None]) -> bool:
    """A pretrained captioner reads its own tower, and then perhaps speech."""
    return [*map(type, backbones)] in ([VlmTowerSettings], [VlmTowerSettings, WhisperSettings])


class I3dSettings(BackboneSettings):
    streams: ClassVar[bool] = True
    native_fps: ClassVar[float | None] = 25.0

    weights: str  # A path or URL.
    window: Annotated[Count, Field(ge=9)] = 64  # Fewer frames leave nothing to pool.
    stride: Count = 64


BACKBONES = Registry[BackboneSettings](
    "backbone",
    BackboneSettings,
    {
        "timm": ("vidcap.features.timm_backbone:TimmBackbone", PretrainedBackboneSettings),
        "transformers": (
            "vidcap.features.transformers_backbone:TransformersBackbone",
            TransformersSettings,
        ),
        "i3d": ("vidcap.features.i3d:I3dBackbone", I3dSettings),
        "xclip": ("vidcap.features.xclip:XclipBackbone", XclipSettings),
        "whisper": ("vidcap.features.speech:SpeechBackbone", WhisperSettings),
        "vlm": ("vidcap.features.vlm:VlmTower", VlmTowerSettings),
    },
)
Backbone = Annotated[SerializeAsAny[BackboneSettings], BeforeValidator(BACKBONES.validate)]


class FeatureSettings(Settings):
    """Features come from a `backbone`, or are imported from `path`."""

    backbone: Backbone | None = None
    path: str | None = None
    width: Count | None = None  # If given, features of another width are refused.
    fps: Positive = 3.0
    frames: Count | None = 50  # The most rows that a video gets.
    sampling: Sampling = "first"
    # At their defaults these three are left out of a dump, so that caches keep their names.
    seek: bool = Field(False, exclude_if=lambda value: not value)  # Decode only the chosen frames.
    short_side: Count = Field(SHORT_SIDE, exclude_if=lambda value: value == SHORT_SIDE)
    precision: Precision | Literal["auto"] = Field(
        "float32", exclude_if=lambda value: value == "float32"
    )

    @property
    def streams(self) -> bool:
        """Whether the frames come straight from the video, so that none are stored."""
        own = self.backbone is not None and self.backbone.streams
        return own or self.seek or self.short_side != SHORT_SIDE

    @property
    def asked_precision(self) -> str:
        """A pretrained captioner's tower has a key of its own, which its language model shares."""
        return (self.backbone if isinstance(self.backbone, VlmTowerSettings) else self).precision

    def at(self, precision: Precision) -> Self:
        """With `auto` settled."""
        if isinstance(tower := self.backbone, VlmTowerSettings):
            return self.model_copy(
                update={"backbone": tower.model_copy(update={"precision": precision})}
            )
        return self.model_copy(update={"precision": precision})

    @property
    def suits_int8(self) -> bool:
        """Only linear layers have an int8 form, and timm's models are mostly convolutions."""
        return isinstance(self.backbone, TransformersSettings | VlmTowerSettings)

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.backbone is None) == (self.path is None):
            raise ValueError("needs exactly one of `backbone`, to extract, and `path`, to import")
        if isinstance(self.backbone, VlmTowerSettings) and self.precision != "float32":
            raise ValueError("has a `vlm` backbone, whose precision is `backbone.precision`")
        if self.sampling == "change" and (not self.backbone or self.backbone.streams):
            raise ValueError("can have `sampling: change` only with a backbone of single frames")
        if self.backbone and self.backbone.native_fps and "fps" not in self.model_fields_set:
            object.__setattr__(self, "fps", self.backbone.native_fps)
        return self


def with_tower_defaults(features: FeatureSettings, made_at: int | None) -> FeatureSettings:
    """A pretrained captioner's own video input, and frames that need no scaling up.

    But features that exist stand. They were made from images with the short side `made_at`.
    """
    tower = features.backbone
    assert isinstance(tower, VlmTowerSettings)
    changes: dict[str, object] = {}
    if "input" not in tower.model_fields_set and not made_at:
        changes["backbone"] = tower.model_copy(update={"input": "video"})
    if "short_side" not in features.model_fields_set:
        changes["short_side"] = made_at or max(SHORT_SIDE, tower.size)
    return features.model_copy(update=changes)
