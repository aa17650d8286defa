"""The describer that a user's word stands for."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vidcap.bundle.manifest import MANIFEST
from vidcap.captioning.describer import Loader
from vidcap.captioning.pretrained import NAME, Pretrained
from vidcap.captioning.records import SUMMARY
from vidcap.captioning.served import Served
from vidcap.captioning.trained import Trained
from vidcap.config.server import SERVED, Server
from vidcap.errors import VidcapError

Untuned = Pretrained | Served  # Settings, so that a job can be given one.
# Each takes the model's name, and the keys of `DescriberOptions`.
_KINDS: dict[str, Callable[..., Untuned]] = {NAME: Pretrained.of, SERVED: Served.of}


def named(given: str | os.PathLike[str], trust_code: bool = False, **options: Any) -> Loader:
    """`pretrained[:MODEL]`, `served:MODEL` or a bundle's folder, which goes first."""
    if os.fspath(given).partition(":")[0] in _KINDS and not Path(given, MANIFEST).exists():
        return untuned(os.fspath(given), **options)
    if _told(options):
        raise VidcapError(
            f"{given} looks and writes as it was trained to. Only `pretrained` and served:MODEL "
            "take a prompt, a style or a number of frames, and only the second an address."
        )
    return Trained(Path(given).expanduser(), trust_code)


def untuned(word: str, **options: Any) -> Untuned:
    kind, colon, model = word.partition(":")
    if kind not in _KINDS:
        kinds = " or ".join(f"{each}:ORG/NAME" for each in _KINDS)
        raise VidcapError(f'"{word}" is no describer. Write {kinds}. For a bundle, use `from`.')
    if kind != SERVED and (keys := _told(options).keys() & Server.model_fields.keys()):
        raise VidcapError(f"{word} runs here. Only {SERVED}:MODEL takes `{min(keys)}`.")
    if kind != SERVED and colon and not model:
        raise VidcapError(f'"{word}" names no model. Write {kind}:ORG/NAME, or a folder.')
    return _KINDS[kind](model, **_told(options))


def _told(options: dict[str, Any]) -> dict[str, Any]:
    """The style `summary` is the request's: any describer's own captions will do for it."""
    given = {key: value for key, value in options.items() if value is not None}
    return {key: value for key, value in given.items() if (key, value) != ("style", SUMMARY)}
