"""A job's params: as its script gets them, and as far as its result depends on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from vidcap.bundle.manifest import own_files
from vidcap.config.base import Settings
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.features import BACKBONES
from vidcap.config.rewards import REWARDS, PenaltySettings
from vidcap.config.server import Server
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests, digest
from vidcap.files.download import is_url
from vidcap.project.first_release import BACKBONE_MODULES
from vidcap.video.source import Source

Params = Mapping[str, Any]
S = TypeVar("S", bound=Settings)
_UNTRACKED = object()


@dataclass(frozen=True)
class Param:
    """The script gets `value`, and the stamp holds `identity`."""

    value: Any
    identity: object


def untracked(value: object) -> Param:
    return Param(value, _UNTRACKED)


def digested(value: object, identity: object = None) -> Param:
    """A value too large for a stamp. JSON must hold its `identity`, or else itself."""
    return Param(value, digest(value if identity is None else identity))


def by_content(sources: Sequence[Source]) -> Param:
    """Videos, known by their ids and content, and not by where they lie."""
    return digested(sources, [(source.id, source.key) for source in sources])


def in_order(feature_sets: Sequence[str]) -> object:
    """Inputs count as a set, but several feature sets are joined in the order given."""
    return feature_sets if len(feature_sets) > 1 else untracked(None)


def only(settings: S, *keys: str) -> S:
    """The settings that a job reads, with all others at their defaults."""
    return type(settings)(**{key: getattr(settings, key) for key in keys})


def without(settings: S, key: str) -> S:
    return only(settings, *type(settings).model_fields.keys() - {key})


def tracked(value: Any, digests: ContentDigests, like: Any = None) -> Any:
    """A value as a stamp holds it; without the settings at their default that `like` lacks."""
    if isinstance(value, Param):
        return tracked(value.identity, digests, like)
    known = like if isinstance(like, dict) else {}
    if isinstance(value, Settings):
        fields, files = {}, _named_files(value)
        for name, field in type(value).model_fields.items():
            item, default = getattr(value, name), field.get_default(call_default_factory=True)
            is_new = known or field.exclude_if  # So 0.1.0's checkpoints resume, too.
            if isinstance(value, Server) and name in Server.model_fields:
                continue
            if not is_new or name in known or item != default:
                fields[name] = _content(name, item, digests) if name in files else item
        value = fields
    elif known and hasattr(value, "__dataclass_fields__"):
        value = {name: item for name, item in plain(value).items() if item or name in known}
    if isinstance(value, Mapping):
        return {
            str(key): tracked(item, digests, known.get(key))
            for key, item in value.items()
            if getattr(item, "identity", None) is not _UNTRACKED
        }
    if isinstance(value, list | tuple):
        likes = like if isinstance(like, list) and len(like) == len(value) else [None] * len(value)
        return [tracked(item, digests, each) for item, each in zip(value, likes, strict=True)]
    if isinstance(value, float) and value.is_integer():
        return int(value)  # A default of 3 and a written 3.0 are one setting.
    return plain(value)


def plain(value: Any) -> Any:
    """A value as its script gets it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Param):
        return plain(value.value)
    if isinstance(value, Settings):
        return value.model_dump(mode="json")
    if hasattr(value, "__dataclass_fields__"):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _named_files(settings: Settings) -> list[str]:
    """The keys that name a file. What counts is its content, not where it lies."""
    values = {"name": "", **dict(settings)}
    keys = [key for key, place in own_files(values) if not is_url(place)]
    return [*keys, "stanza_folder"] if values.get("stanza_folder") else keys


def _content(key: str, path: str, digests: ContentDigests) -> str:
    try:
        return f"content {digests.of(Path(path).expanduser())}"
    except OSError as error:
        raise VidcapError(f"{path}: {error.strerror}. Put it there, or change `{key}`.") from None


def chosen_modules(value: Any) -> Iterator[tuple[str, str]]:
    """The module of each class that the settings name, and what it was called in 0.1.0."""
    for registry in (BACKBONES, CAPTIONERS, REWARDS):
        if isinstance(value, registry.base):
            module = registry.module(value.name)
            yield module, (registry is BACKBONES and BACKBONE_MODULES.get(value.name)) or module
    if isinstance(value, PenaltySettings):
        yield "vidcap.rewards.build", "vidcap.rewards.build"
    if isinstance(value, Param):
        value = value.identity
    if isinstance(value, Settings | Mapping):
        value = list(dict(value).values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from chosen_modules(item)
