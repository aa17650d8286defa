"""The describer that a user's word stands for."""

import os
from pathlib import Path
from typing import Any

from vidcap.bundle.manifest import MANIFEST
from vidcap.captioning.describer import Loader
from vidcap.captioning.pretrained import NAME, Pretrained
from vidcap.captioning.records import SUMMARY
from vidcap.captioning.trained import Trained
from vidcap.errors import VidcapError

Untuned = Pretrained  # Settings, so that a job can be given one.
_KINDS = {NAME: Pretrained.of}  # Each takes the model's name, and the keys of `DescriberOptions`.


def named(given: str | os.PathLike[str], trust_code: bool = False, **options: Any) -> Loader:
    """`pretrained`, `pretrained:MODEL` or a bundle's folder. A bundle of such a name goes first."""
    if os.fspath(given).partition(":")[0] in _KINDS and not Path(given, MANIFEST).exists():
        return untuned(os.fspath(given), **options)
    if _told(options):
        raise VidcapError(
            f"{given} looks and writes as it was trained to. Only `pretrained` takes a prompt, a "
            "style or a number of frames."
        )
    return Trained(Path(given).expanduser(), trust_code)


def untuned(word: str, **options: Any) -> Untuned:
    kind, colon, model = word.partition(":")
    if kind not in _KINDS:
        kinds = " or ".join(f"{each}:ORG/NAME" for each in _KINDS)
        raise VidcapError(f'"{word}" is no describer. Write {kinds}. For a bundle, use `from`.')
    if colon and not model:
        raise VidcapError(f'"{word}" names no model. Write {kind}:ORG/NAME, or a folder.')
    return _KINDS[kind](model, **_told(options))


def _told(options: dict[str, Any]) -> dict[str, Any]:
    """The style `summary` is the request's: any describer's own captions will do for it."""
    given = {key: value for key, value in options.items() if value is not None}
    return {key: value for key, value in given.items() if (key, value) != ("style", SUMMARY)}
