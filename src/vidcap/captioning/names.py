"""The describer that a user's word stands for."""

import os
from pathlib import Path

from vidcap.bundle.manifest import MANIFEST
from vidcap.captioning import pretrained
from vidcap.captioning.describer import Loader
from vidcap.captioning.trained import Trained
from vidcap.errors import VidcapError


def named(
    given: str | os.PathLike[str],
    prompt: str | None = None,
    style: str | None = None,
    trust_code: bool = False,
) -> Loader:
    """`pretrained`, `pretrained:MODEL` or a bundle's folder. A bundle of such a name goes first."""
    kind, colon, model = os.fspath(given).partition(":")
    if kind == pretrained.NAME and not Path(given, MANIFEST).exists():
        if colon and not model:
            raise VidcapError(f'"{given}" names no model. Write {kind}:ORG/NAME, or a folder.')
        return pretrained.Pretrained.of(model, prompt, style)
    if prompt is not None or style is not None:
        raise VidcapError(
            f"{given} writes as it was trained to. Only `pretrained` takes a prompt or a style."
        )
    return Trained(Path(given).expanduser(), trust_code)
