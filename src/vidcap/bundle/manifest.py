"""What a bundle holds. Reading this imports neither torch nor a user's code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from vidcap.config.base import Count, Positive, Settings
from vidcap.config.consensus import ConsensusSettings
from vidcap.config.features import SHORT_SIDE, FeatureSettings, Precision, Sampling
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests, digest
from vidcap.files.download import is_url
from vidcap.files.formats import Format, read_json
from vidcap.files.hub import is_local
from vidcap.systems.confidence import Calibration
from vidcap.systems.stored import ConsensusFiles, SystemFiles

MANIFEST = "bundle.json"
CARD = "README.md"
_BUNDLE = Format("bundle", 2)


def _inside(name: object) -> str:
    name = str(name)
    if "\\" in name or "\0" in name or {"", ".", ".."} & set(name.split("/")):
        raise ValueError(f'"{name}" is not a path inside the bundle')
    return name


Inside = Annotated[str, AfterValidator(_inside)]  # Relative to the bundle's folder.


class FeatureSet(Settings):
    """FeatureSettings as plain data, since validating a user's backbone would import it."""

    backbone: dict[str, Any] | None = None  # None if the features were imported.
    # For each of the backbone's keys that names a copy in the bundle, its `fingerprint`.
    copied: dict[str, str] = {}  # noqa: RUF012
    width: Count | None = None
    fps: Positive
    frames: Count | None
    sampling: Sampling
    seek: bool = Field(False, exclude_if=lambda value: not value)
    short_side: Count = Field(SHORT_SIDE, exclude_if=lambda value: value == SHORT_SIDE)
    precision: Precision | Literal["auto"] = Field(
        "float32", exclude_if=lambda value: value == "float32"
    )
    # What `auto` meant where its models' training features were made.
    trained_in: Precision | None = Field(None, exclude_if=lambda value: not value)

    @field_validator("backbone")
    @classmethod
    def _is_named(cls, backbone: dict[str, Any] | None) -> dict[str, Any] | None:
        if backbone is not None and not isinstance(backbone.get("name"), str):
            raise ValueError("has no name")
        return backbone

    @model_validator(mode="after")
    def _copies_are_inside(self) -> Self:
        for key in self.copied:
            _inside((self.backbone or {}).get(key, ""))
        return self

    @classmethod
    def of(cls, settings: FeatureSettings, digests: ContentDigests) -> "FeatureSet":
        """The backbone's keys still name the originals, so the result is not validated."""
        content = settings.model_dump(mode="json", exclude={"path"})
        files = own_files(content["backbone"] or {})
        copied = {key: fingerprint(place, digests) for key, place in files}
        return cls.model_construct(**content, copied=copied)


class BundledConsensus(ConsensusFiles):
    settings: ConsensusSettings
    nli: Inside | None = None  # The copy of the NLI model, if it is not from the hub.


class Manifest(SystemFiles):
    """Its paths are relative to the bundle's folder."""

    consensus: BundledConsensus | None = None
    confidence: Calibration | None = None  # Format 1 has none.
    features: dict[str, FeatureSet]
    files: dict[Inside, str]  # The digest of every file but this one and the card.

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        paths = [self.consensus.neighbours, self.consensus.classifier] if self.consensus else []
        for path in filter(None, [*paths, *self.taggers, *(each.model for each in self.members)]):
            _inside(path)
        if not (self.members or self.consensus):
            raise ValueError("it has neither members nor a consensus")
        if len({member.label for member in self.members}) < len(self.members):
            raise ValueError("two members have one label")
        if self.taggers and not self.tagger_features:
            raise ValueError("its taggers have no features")
        if self.consensus and not self.consensus.features:
            raise ValueError("its consensus has no features")
        if odd := set(sets_read(self, self.confidence)) ^ self.features.keys():
            raise ValueError(f'the features "{min(odd)}" are not both used and described')
        return self

    @property
    def imported(self) -> list[str]:
        """The feature sets that no backbone can make."""
        return [name for name, each in self.features.items() if each.backbone is None]

    def save(self, bundle: Path) -> None:
        _BUNDLE.write(bundle / MANIFEST, self.model_dump(mode="json"), indent=1)


def sets_read(system: SystemFiles, confidence: Calibration | None) -> list[str]:
    grounding = [confidence.grounding] if confidence and confidence.grounding else []
    return list(dict.fromkeys([*system.feature_sets, *grounding]))


def read_manifest(bundle: Path) -> Manifest:
    path = bundle / MANIFEST
    if not path.is_file():
        cause = f"has no {MANIFEST}" if bundle.is_dir() else "is not a folder"
        raise VidcapError(
            f"{bundle} {cause}. Give `pretrained`, or a bundle's folder, such as "
            "results/DATASET/bundles/SYSTEM."
        )
    try:
        content = read_json(path)
    except VidcapError as error:
        raise broken(path, error.__cause__) from error
    if not isinstance(content, dict) or content.get("format") != _BUNDLE.header["format"]:
        raise broken(path, "it is not a vidcap bundle's manifest")
    _BUNDLE.check(path, content)
    try:
        return Manifest(**{key: content[key] for key in content.keys() - _BUNDLE.header.keys()})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise broken(path, f"{place}: {first['msg']}".removeprefix(": ")) from error


def broken(path: Path, cause: object) -> VidcapError:
    """Unlike `damaged`, this does not promise a remake: a bundle may be far from its workflow."""
    return VidcapError(f"{path} is damaged ({cause}). Copy the bundle again, or rebuild it.")


def features_differ(
    ours: FeatureSettings | FeatureSet,
    theirs: FeatureSettings | FeatureSet,
    digests: ContentDigests | None = None,
) -> list[str]:
    """The settings that differ, such as "fps" and "backbone.model".

    `path` is ignored, and local weights are compared by content. A width or a revision is compared
    only if both sides give one.
    """
    left, right = (_flat(each, digests or ContentDigests()) for each in (ours, theirs))
    keys = list(left | right)
    if left.get("backbone") != right.get("backbone"):  # Their own keys are not comparable.
        keys = [key for key in keys if not key.startswith("backbone.")]
    for key in ("width", "backbone.revision"):
        if left.get(key) is None or right.get(key) is None:
            left[key] = right[key] = None
    return [key for key in keys if left.get(key) != right.get(key)]


def _flat(features: FeatureSettings | FeatureSet, digests: ContentDigests) -> dict[str, Any]:
    if isinstance(features, FeatureSettings):
        features = FeatureSet.of(features, digests)
    backbone = (features.backbone or {}) | features.copied
    if backbone.get("name") == "timm":  # Its models go by two spellings.
        backbone["model"] = str(backbone.get("model")).removeprefix("timm/")
    return {
        "backbone": backbone.pop("name", None),
        **{f"backbone.{key}": value for key, value in backbone.items()},
        **features.model_dump(exclude={"backbone", "copied", "trained_in"}),
    }


def own_files(backbone: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The backbone's keys, with their values, that name what the hub does not have."""
    model, weights = backbone.get("model"), backbone.get("weights")
    if isinstance(model, str) and is_local(model):
        yield "model", model
    # To a user's backbone, `weights` may be a mere name.
    if isinstance(weights, str) and (
        ":" not in backbone["name"] or is_url(weights) or Path(weights).expanduser().exists()
    ):
        yield "weights", weights


def model_files(folder: Path) -> list[Path]:
    """What a loader may read of a pretrained model's folder: not its .git, nor other exports."""
    return sorted(file for file in folder.glob("[!.]*") if file.is_file())


def fingerprint(place: str, digests: ContentDigests) -> str:
    """A digest of a file's or a model folder's content, or of a URL itself."""
    if is_url(place):
        return digest(place)
    path = Path(place).expanduser()
    if not path.exists():
        raise VidcapError(f"{path} does not exist. Put the weights there, or change the setting.")
    if path.is_dir():
        return digest({file.name: digests.of(file) for file in model_files(path)})
    return digests.of(path)
