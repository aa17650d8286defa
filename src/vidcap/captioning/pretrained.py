"""`pretrained`: a video-language model as it was published, which needs no training."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from vidcap.bundle.manifest import fingerprint
from vidcap.captioning.describer import Abilities, Describer
from vidcap.captioning.records import SUMMARY
from vidcap.config.base import Settings, suggestion
from vidcap.config.captioners import VlmSettings
from vidcap.config.features import (
    FeatureSettings,
    TransformersSettings,
    VlmTowerSettings,
)
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from vidcap.files.hub import snapshot
from vidcap.systems.confidence import Calibration
from vidcap.systems.system import System

NAME = "pretrained"
MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
GROUNDING = "google/siglip-base-patch16-224"
SIZE = 512  # Untuned, the model gains more from pixels than from frames.
GROUNDING_FRAMES = 4


class Check(NamedTuple):
    calibration: Calibration
    least: float  # The confidence of a sentence that counts as supported.


CHECKS = {  # By style, from `python -m benchmarks.confidence` and `benchmarks.sentences`.
    "short": Check(
        Calibration(
            weights={"plainness": 1.413, "grounded": 8.626, "steadiness": 6.565},
            bias=-2.292,
            grounding="siglip",
            fitted_on="the default model's short captions of 222 clips of MSR-VTT, half of which a "
            "reference entails. It is a rough guide: see docs/caption.md",
        ),
        least=0.3,
    ),
    "detailed": Check(
        Calibration(
            weights={"affirmation": 0.842, "likelihood": 0.0857, "steadiness": 8.466},
            bias=-6.341,
            grounding="siglip",
            fitted_on="199 of the default model's sentences about 40 clips of MSR-VTT, 45% of "
            "which were true (model-labelled). It is a rough guide: see docs/caption.md",
        ),
        least=0.4,
    ),
}


class Style(NamedTuple):
    prompt: str
    frames: int
    sentences: int | None  # At most.
    tokens: int  # At most.


STYLES = {
    # Asked to describe it in one short sentence, the model writes twice as much, and invents more.
    "short": Style("What is happening in the video? Give a very brief answer.", 2, 1, 48),
    "detailed": Style("Describe the video in detail.", 4, 5, 192),
}
_FREE = Style("", 4, None, 256)  # A user's prompt with no style.
MANY_FRAMES = 8  # For any other model than SmolVLM2, for which the styles' numbers were chosen.


def is_smolvlm(model: str) -> bool:
    """Planning asks this, so nothing is downloaded."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        model = json.loads(Path(model, "config.json").expanduser().read_bytes())["model_type"]
    return "smolvlm2" in model.lower() or model == "smolvlm"


def styled(prompt: str | None, style: str | None, frames: int | None) -> Style:
    """A style, with what the user has given in place of its parts."""
    if style is not None and style not in STYLES:
        raise VidcapError(f'There is no style "{style}". {suggestion(style, [*STYLES, SUMMARY])}')
    if prompt is not None and not prompt.strip():
        raise VidcapError("The prompt is empty. Write one, or leave it out.")
    if frames is not None and not (isinstance(frames, int) and frames >= 1):
        raise VidcapError(f"The number of frames is {frames}. Give a whole number from 1.")
    chosen = _FREE if prompt and not style else STYLES[style or "short"]
    return chosen._replace(prompt=prompt or chosen.prompt, frames=frames or chosen.frames)


class Pretrained(Settings):
    tower: VlmTowerSettings
    grounding: TransformersSettings
    prompt: str | None = None  # In place of the style's. With no style, its answer may be long.
    style: str | None = None
    frames: int | None = None  # In place of the style's.
    decoding: DecodingSettings = DecodingSettings(beam=1)

    @classmethod
    def of(
        cls,
        model: str = "",
        prompt: str | None = None,
        style: str | None = None,
        frames: int | None = None,
    ) -> Self:
        styled(prompt, style, frames)  # So that a mistake is told at once.
        model = model or MODEL
        return cls(
            tower=VlmTowerSettings(name="vlm", model=model, size=SIZE, input="video"),
            grounding=TransformersSettings(name="transformers", model=GROUNDING),
            prompt=prompt,
            style=style,
            frames=frames,
        )

    @property
    def asked(self) -> Style:
        usual = None if is_smolvlm(self.tower.model) else MANY_FRAMES
        return styled(self.prompt, self.style, self.frames or usual)

    @property
    def check(self) -> Check | None:
        """It holds only for the models and the question that it was fitted with."""
        if (self.tower.model, self.tower.input, self.grounding.model) != (
            MODEL,
            "video",
            GROUNDING,
        ):
            return None
        return next((each for style, each in CHECKS.items() if STYLES[style] == self.asked), None)

    def feature_sets(self) -> dict[str, FeatureSettings]:
        alike: dict[str, Any] = {"sampling": "even", "seek": True, "short_side": self.tower.size}
        sets = {"vlm": FeatureSettings(backbone=self.tower, frames=self.asked.frames, **alike)}
        grounding = FeatureSettings(
            backbone=self.grounding, frames=GROUNDING_FRAMES, precision="auto", **alike
        )
        return sets | {"siglip": grounding}

    def abilities(self) -> Abilities:
        fitted_on = self.check.calibration.fitted_on if self.check else None
        return Abilities(self.decoding.beam, calibrated_on=fitted_on)

    def identity(self, digests: ContentDigests) -> object:
        found = [snapshot(each.model, each.revision) for each in (self.tower, self.grounding)]
        models = [each.revision or fingerprint(str(each.folder), digests) for each in found]
        tower = self.tower.model_dump(include={"size", "input", "precision"})
        check = self.check and [self.check.calibration.weights, self.check.least]
        return [models, tower, self.asked, check]

    def load(self, device: str, bare: bool = False) -> Describer:
        from vidcap.captioning.on_features import SystemDescriber
        from vidcap.files.devices import choose_device
        from vidcap.models.vlm import UntunedVlm
        from vidcap.systems.checked import Checked
        from vidcap.systems.ensemble import Member
        from vidcap.systems.sentences import Sentences

        prompt, _, sentences, tokens = self.asked
        settings = VlmSettings(name="vlm", tower=self.tower, prompt=prompt, max_length=tokens)
        model = UntunedVlm(settings, choose_device(device))
        plain = Sentences(Member(NAME, model, ["vlm"]), sentences, bool(self.prompt))
        sets = self.feature_sets()
        if bare and not (self.check and sentences != 1):  # A lone sentence is never left out.
            return SystemDescriber(plain, {"vlm": sets["vlm"]}, self.decoding, device)
        system: System = plain
        if self.check:
            system = Checked(plain, *self.check, sets["siglip"], device)
        return SystemDescriber(system, sets, self.decoding, device, "siglip", aside=["siglip"])
