"""A dataset: where its data is, and what is run on it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from vidcap.config.annotations import MAX_BAD_ROWS, AnnotationFormat, Columns
from vidcap.config.base import Count, Distinct, OneOrMore, Place, Settings, Share, Whole
from vidcap.config.entities import EntitySettings, TaggerSettings
from vidcap.config.library import LibrarySettings
from vidcap.config.rewards import ClaimSettings, EntailmentSettings


class Download(Settings):
    url: str
    checksum: str | None = None


class Overrides(Settings):
    """Changes to feature sets and systems that hold for one dataset only."""

    features: dict[str, dict[str, Any]] = Field(default_factory=dict)
    systems: dict[str, dict[str, Any]] = Field(default_factory=dict)


class HumanEvaluationSettings(Settings):
    videos: Count = 100
    seed: Whole = 0


class GroundingSettings(Settings):
    features: str = "siglip"  # A set made by a model that has a text tower too.
    in_confidence: bool = True  # Of the bundles that read videos.
    in_tables: bool = False


class DatasetSettings(Settings):
    annotations: OneOrMore[Place | Download] = ()
    videos: Place | Download | None = None
    format: AnnotationFormat | None = None
    columns: Columns | None = None
    synthetic: Annotated[Count, Field(ge=20)] | None = None  # Render this many clips instead.
    download: bool = False  # Take the data from `addresses`.
    addresses: dict[Literal["annotations", "videos"], OneOrMore[Download]] = Field(
        default_factory=dict
    )
    help: str | None = None  # Shown when the data is missing.
    max_bad_rows: Share = MAX_BAD_ROWS
    max_bad_videos: Share = 0.1
    caption_unlisted: bool = True
    teacher: str | None = None  # A system with a `describer`: it captions what no person has.
    train_captions: Count | None = None  # Keep only so many of each training video's captions.

    systems: Distinct[str] = ("constant", "nearest", "xe", "best")
    seeds: Distinct[Whole] = (1, 2, 3)
    features: Distinct[str] = ("dinov2",)
    size: Literal["auto", "paper"] = "auto"
    shards: Count = 4
    folds: Annotated[Count, Field(ge=2)] = 5
    ablation: Distinct[str] | None = None  # The ablation table's rows, if not `systems`.
    entities: EntitySettings = EntitySettings()
    tagger: TaggerSettings = TaggerSettings()
    entailment: EntailmentSettings = EntailmentSettings()
    claims: ClaimSettings = ClaimSettings()
    grounding: GroundingSettings = GroundingSettings()
    human_evaluation: HumanEvaluationSettings = HumanEvaluationSettings()
    library: LibrarySettings = LibrarySettings()
    overrides: Overrides = Overrides()

    @property
    def has_only_videos(self) -> bool:
        return not self.annotations and not self.synthetic

    @property
    def is_library(self) -> bool:
        """Whether there is nothing to train on, so that it can only be captioned."""
        return self.has_only_videos and not self.teacher

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if self.has_only_videos and self.videos is None:
            raise ValueError("needs `annotations`, the files that hold its captions, or `videos`")
        if self.download and not self.addresses:
            raise ValueError("has no known `addresses`; give URLs as `annotations` and `videos`")
        return self
