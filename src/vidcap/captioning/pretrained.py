"""`pretrained`: a video-language model as it was published, which needs no training."""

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
    usual_input,
)
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.files.digests import ContentDigests
from vidcap.files.hub import snapshot
from vidcap.systems.confidence import Calibrated, Calibration
from vidcap.systems.system import System

NAME = "pretrained"
MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
GROUNDING = "google/siglip-base-patch16-224"
SIZE = 512  # Untuned, the model gains more from pixels than from frames.
GROUNDING_FRAMES = 4
CALIBRATION = Calibration(  # From `python -m benchmarks.confidence`.
    weights={"probability": 0.613, "samples_least": 2.151, "brevity": 1.802, "grounding": 8.632},
    bias=3.810,
    grounding="siglip",
    fitted_on="the default model's short captions of 140 clips of MSR-VTT, half of which a "
    "reference entails. It is a rough guide: see docs/caption.md",
)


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
            tower=VlmTowerSettings(name="vlm", model=model, size=SIZE, input=usual_input(model)),
            grounding=TransformersSettings(name="transformers", model=GROUNDING),
            prompt=prompt,
            style=style,
            frames=frames,
        )

    @property
    def asked(self) -> Style:
        usual = MANY_FRAMES if self.tower.input == "video" else None
        return styled(self.prompt, self.style, self.frames or usual)

    @property
    def calibration(self) -> Calibration | None:
        """It holds only for the models and the question that it was fitted with."""
        fitted = MODEL, GROUNDING, STYLES["short"]
        is_fitted = (self.tower.model, self.grounding.model, self.asked) == fitted
        return CALIBRATION if is_fitted and self.tower.input == "images" else None

    def feature_sets(self) -> dict[str, FeatureSettings]:
        alike: dict[str, Any] = {"sampling": "even", "seek": True, "short_side": self.tower.size}
        sets = {"vlm": FeatureSettings(backbone=self.tower, frames=self.asked.frames, **alike)}
        grounding = FeatureSettings(
            backbone=self.grounding, frames=GROUNDING_FRAMES, precision="auto", **alike
        )
        return sets | {"siglip": grounding}

    def abilities(self) -> Abilities:
        fitted_on = self.calibration.fitted_on if self.calibration else None
        return Abilities(self.decoding.beam, calibrated_on=fitted_on)

    def identity(self, digests: ContentDigests) -> object:
        found = [snapshot(each.model, each.revision) for each in (self.tower, self.grounding)]
        models = [each.revision or fingerprint(str(each.folder), digests) for each in found]
        tower = self.tower.model_dump(include={"size", "input", "precision"})
        return [models, tower, self.asked, CALIBRATION.weights, CALIBRATION.bias]

    def load(self, device: str) -> Describer:
        from vidcap.captioning.on_features import SystemDescriber
        from vidcap.files.devices import choose_device
        from vidcap.models.vlm import UntunedVlm
        from vidcap.systems.ensemble import Member
        from vidcap.systems.sentences import Sentences

        prompt, _, sentences, tokens = self.asked
        settings = VlmSettings(name="vlm", tower=self.tower, prompt=prompt, max_length=tokens)
        model = UntunedVlm(settings, choose_device(device))
        system: System = Sentences(Member(NAME, model, ["vlm"]), sentences, bool(self.prompt))
        sets = self.feature_sets()
        if self.calibration:
            system = Calibrated(system, self.calibration, sets, device)
        return SystemDescriber(system, sets, self.decoding, device, "siglip")
