"""A job's stamp: one string that changes when, and only when, its result may change.

Snakemake reruns a job whose params have changed, but it doesn't see imported code, and it
mistakes reordered keys or moved data for a change. So each rule has two params: `stamp`, which
Snakemake tracks, and `arguments`, which it doesn't.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from vidcap.bundle.manifest import own_files
from vidcap.config.annotations import FORMATS
from vidcap.config.base import Choice, Settings
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.features import BACKBONES
from vidcap.config.rewards import REWARDS
from vidcap.errors import VidcapError
from vidcap.files.digests import DIGEST_LENGTH, ContentDigests, digest
from vidcap.files.download import is_url
from vidcap.files.source import code_digest
from wiring.records import SCRIPTS, Record

Arguments = Mapping[str, Any]
S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Given:
    """An argument that the stamp knows only by `identity`."""

    value: object
    identity: object = None


def untracked(value: object) -> Given:
    return Given(value)


def digested(value: object, identity: object = None) -> Given:
    """An argument too large for a stamp. JSON must hold its `identity`, or else itself."""
    return Given(value, digest(value if identity is None else identity))


def only(settings: S, *keys: str) -> S:
    """The settings that a job reads, with all others at their defaults."""
    return type(settings)(**{key: getattr(settings, key) for key in keys})


def without(settings: S, key: str) -> S:
    return only(settings, *type(settings).model_fields.keys() - {key})


def stamp(script: str, arguments: Arguments, digests: ContentDigests, last: Record) -> str:
    modules = sorted(set(_chosen_modules(arguments)))
    code, settings = current_code(script, tuple(modules)), _portable(arguments, digests)
    if last:
        if any(kept["code"] == code for kept in last["kept"]):
            code = last["stamp"]["code"]
        # A key that an upgrade has added changes nothing while it has its default.
        if _portable(arguments, digests, last["stamp"]["settings"]) == last["stamp"]["settings"]:
            settings = last["stamp"]["settings"]
    digests.save()
    content = {"script": script, "modules": modules, "code": code, "settings": settings}
    return json.dumps(content, sort_keys=True)


def changes(old: Record, current: str) -> list[str]:
    """How a stamp differs from an older one, in words."""
    new = json.loads(current)
    before, after = _flattened(old["settings"]), _flattened(new["settings"])
    found = ["its code"] if old["code"] != new["code"] else []
    for key in sorted(key for key in before | after if before.get(key) != after.get(key)):
        values = [before.get(key), after.get(key)]
        is_brief = all(len(json.dumps(value)) < DIGEST_LENGTH for value in values)
        found.append(f"{key} ({' -> '.join(map(json.dumps, values))})" if is_brief else key)
    return found


@cache
def current_code(script: str, modules: tuple[str, ...]) -> str:
    return code_digest(SCRIPTS / f"{script}.py", modules)


def plain(value: Any) -> Any:
    """The value as JSON has it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Given):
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


def _portable(value: Any, digests: ContentDigests, like: Any = None) -> Any:
    """The tracked form of a value, without the default settings that `like` lacks."""
    like_mapping = like if isinstance(like, dict) else {}
    if isinstance(value, Given):
        return _portable(value.identity, digests, like)
    if isinstance(value, Settings):
        fields, files = {}, _named_files(value)
        for name, field in type(value).model_fields.items():
            item = getattr(value, name)
            if like_mapping and name not in like_mapping and item == field.default:
                continue
            fields[name] = _content(name, item, digests) if name in files else item
        value = fields
    if isinstance(value, Mapping):
        return {key: _portable(item, digests, like_mapping.get(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        likes = like if isinstance(like, list) and len(like) == len(value) else [None] * len(value)
        return [_portable(item, digests, each) for item, each in zip(value, likes, strict=True)]
    if isinstance(value, float) and value.is_integer():
        return int(value)  # A default of 3 and a written 3.0 are one setting.
    return plain(value)


def _named_files(settings: Settings) -> list[str]:
    """The keys that name a file. What counts is its content, not where it lies."""
    values = {"name": "", **dict(settings)}
    keys = [key for key, place in own_files(values) if not is_url(place)]
    return [*keys, "stanza_folder"] if values.get("stanza_folder") else keys


def _flattened(value: Any, key: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {key: value}
    parts = [_flattened(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()]
    return {path: item for part in parts for path, item in part.items()}


def _content(key: str, path: str, digests: ContentDigests) -> str:
    try:
        return f"content {digests.of(Path(path).expanduser())}"
    except OSError as error:
        raise VidcapError(f"{path}: {error.strerror}. Put it there, or change `{key}`.") from None


def _chosen_modules(value: Any) -> Iterator[str]:
    """The modules of the registry entries that the settings name."""
    if isinstance(value, Choice):
        for registry in (BACKBONES, CAPTIONERS, FORMATS, REWARDS):
            if isinstance(value, registry.base):
                yield registry.module(value.name)
    if isinstance(value, Given):
        value = value.identity
    if isinstance(value, Settings):
        value = dict(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        yield from _chosen_modules(item)
