"""A model's folder: its weights, and in `model.json` all else that is needed to use them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from vidcap.config.captioners import CAPTIONERS, CaptionerSettings
from vidcap.config.registry import is_plugin
from vidcap.errors import VidcapError
from vidcap.files.formats import Format, damaged
from vidcap.loop.run import WEIGHTS
from vidcap.loop.weights import load_weights
from vidcap.models.base import Captioner
from vidcap.models.inputs import InputFiles
from vidcap.text.vocabulary import Vocabulary

DESCRIPTION = "model.json"
_MODEL = Format("model", 1)


@dataclass(frozen=True)
class TrainedModel:
    captioner: Captioner
    vocabulary: Vocabulary
    settings: CaptionerSettings
    widths: Mapping[str, int]  # Of each input that it reads.
    entities: tuple[str, ...] = ()  # What its entity scores stand for, if it reads any.

    def describe(self, folder: Path) -> None:
        content = {
            "captioner": self.settings.model_dump(mode="json"),
            "widths": dict(self.widths),
            "entities": self.entities,
            "vocabulary": self.vocabulary.to_dict(),
        }
        _MODEL.write(folder / DESCRIPTION, content)

    def check(self, inputs: InputFiles) -> None:
        """Refuse inputs unlike those that the model was made for."""
        for name, width in self.widths.items():
            if inputs.widths.get(name) != width:
                raise VidcapError(
                    f"{inputs.name}: the {name} are {inputs.widths.get(name, 0)} wide, and the "
                    f"model reads {width}. Use the {name} that it was trained on."
                )
        if inputs.entities != self.entities:
            raise VidcapError(
                f"{inputs.name}: these are not the entities that the model was trained on. "
                "Use the scores of the model's own tagger."
            )


def new_captioner(settings: CaptionerSettings, widths: Mapping[str, int], words: int) -> Captioner:
    kind = CAPTIONERS.load(settings.name)
    if not (isinstance(kind, type) and issubclass(kind, Captioner)):
        raise VidcapError(f"{settings.name} must be a subclass of vidcap.models.base.Captioner.")
    return kind(settings, widths, words)


def load_model(folder: Path, device: torch.device, *, trust_code: bool = True) -> TrainedModel:
    """Ready to decode. Without `trust_code`, a user's own class is refused, not imported."""
    path = folder / DESCRIPTION
    content = _MODEL.read(path)
    try:
        name = content["captioner"]["name"]
        if is_plugin(name) and not trust_code:
            raise VidcapError(
                f'{path} names the captioner "{name}", which is not part of vidcap. '
                "Loading it runs that code: allow this only if you trust it."
            )
        settings = CAPTIONERS.settings_class(name).model_validate(content["captioner"])
        vocabulary = Vocabulary.from_dict(content["vocabulary"])
        widths, entities = dict(content["widths"]), tuple(content["entities"])
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, repr(error)) from error
    with torch.random.fork_rng([]):  # Weights that are about to be replaced use up no seed.
        captioner = new_captioner(settings, widths, len(vocabulary))
    try:
        captioner.load_state_dict(load_weights(folder / WEIGHTS))
    except RuntimeError as error:
        raise VidcapError(
            f'{folder / WEIGHTS} does not fit "{name}" as it is now defined. Train it again, or '
            f"use the code that trained it. {error}"
        ) from error
    return TrainedModel(captioner.to(device).eval(), vocabulary, settings, widths, entities)
