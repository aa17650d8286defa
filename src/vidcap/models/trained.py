"""A model's folder: its weights, and in `model.json` all else that is needed to use them."""

from pathlib import Path

import torch

from vidcap.config.captioners import CAPTIONERS, VlmSettings
from vidcap.config.features import VlmTowerSettings
from vidcap.errors import VidcapError
from vidcap.files.formats import Format, damaged
from vidcap.loop.run import WEIGHTS
from vidcap.loop.weights import load_weights
from vidcap.models.base import Captioner
from vidcap.models.captioner_model import CaptionerModel
from vidcap.models.model import Model

DESCRIPTION = "model.json"
_MODEL = Format("model", 1)


def model_class(name: str) -> type[Model]:
    """The one place that asks which kind of model a captioner's name stands for."""
    kind = CAPTIONERS.load(name)
    if not (isinstance(kind, type) and issubclass(kind, Captioner | Model)):
        raise VidcapError(f"{name} must be a subclass of vidcap.models.base.Captioner.")
    return kind if issubclass(kind, Model) else CaptionerModel


def describe_model(model: Model, folder: Path) -> None:
    _MODEL.write(folder / DESCRIPTION, model.description())
    model.export(folder)


def load_model(folder: Path, device: torch.device, tower: VlmTowerSettings | None = None) -> Model:
    """Ready to decode. A user's own class is imported. `tower` says where a base model now is."""
    path = folder / DESCRIPTION
    content = _MODEL.read(path)
    try:
        name = content["captioner"]["name"]
        settings = CAPTIONERS.settings_class(name).model_validate(content["captioner"])
        if tower and isinstance(settings, VlmSettings):
            settings = settings.model_copy(update={"tower": _same(tower, settings.tower, path)})
        with torch.random.fork_rng([]):  # Weights that are about to be replaced use up no seed.
            model = model_class(name).restore(settings, content)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, repr(error)) from error
    try:
        model.network.load_state_dict(load_weights(folder / WEIGHTS))
    except RuntimeError as error:
        raise VidcapError(
            f'{folder / WEIGHTS} does not fit "{name}" as it is now defined. Train it again, or '
            f"use the code that trained it. {error}"
        ) from error
    model.network.to(device).eval()
    return model


def _same(tower: VlmTowerSettings, trained_on: VlmTowerSettings, path: Path) -> VlmTowerSettings:
    revision = trained_on.revision or tower.revision
    if tower.revision not in (None, revision):
        raise VidcapError(
            f"{path}: these adapters were trained on another revision of {tower.model}. "
            f"Give the features' backbone `revision: {revision}`."
        )
    return tower.model_copy(update={"revision": revision})
