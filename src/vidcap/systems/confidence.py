"""Confidence: the chance that a caption is true of its video.

A system gives signals for a caption: its probability, and how far its words recur in samples and
in the neighbours' captions. Its brevity and grounding are two more. A logistic regression, fitted
to the entailment verdicts on the validation split, turns them into a chance.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import FiniteFloat, ValidationError

from vidcap.config.base import Settings
from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.errors import VidcapError
from vidcap.files.formats import Format, damaged
from vidcap.systems.system import ClipFeatures, Description, Signals, System
from vidcap.text.tokenize import ptb_tokens

# What is believed before any verdict, of a standardised signal's weight. Every signal is higher
# for a safer caption, so no weight may be negative: a few clips could turn the ranking upside down.
PRIOR_MEAN, PRIOR_DEVIATION = 0.3, 0.3
BIAS_DEVIATION = 2.0
DEFECTIVE = 0.02  # The share of its confidence that a clip of noise keeps.
_CALIBRATION = Format("calibration", 1)


class Calibration(Settings):
    weights: dict[str, FiniteFloat]  # By signal.
    bias: FiniteFloat
    grounding: str | None = None  # The feature set that this signal reads, if it is used.
    fitted_on: str  # In words, for the model card.

    @classmethod
    def fit(
        cls, signals: Signals, entailed: Sequence[bool], fitted_on: str, grounding: str | None
    ) -> Self:
        from scipy.optimize import minimize

        table = np.stack(list(signals.values()), axis=1)  # (captions, signals)
        mean, deviation = table.mean(axis=0), table.std(axis=0)
        deviation[deviation < 1e-6] = np.inf  # What never varies gets no weight.
        standard, sign = (table - mean) / deviation, np.where(entailed, 1, -1)

        def loss(parameters: np.ndarray) -> float:
            weights, bias = parameters[:-1], parameters[-1]
            prior = np.sum(((weights - PRIOR_MEAN) / PRIOR_DEVIATION) ** 2)
            prior += (bias / BIAS_DEVIATION) ** 2
            return float(prior / 2 + np.logaddexp(0, -sign * (standard @ weights + bias)).sum())

        bounds = [*[(0, None)] * len(signals), (None, None)]
        *weights, bias = minimize(loss, np.zeros(len(bounds)), bounds=bounds).x
        raw = weights / deviation
        named = dict(zip(signals, raw.tolist(), strict=True))
        return cls(weights=named, bias=bias - raw @ mean, grounding=grounding, fitted_on=fitted_on)

    def chances(self, signals: Signals) -> list[float]:
        if unknown := self.weights.keys() - signals.keys():
            raise VidcapError(
                f'The confidence was calibrated on the signal "{min(unknown)}", which this system '
                "does not give. Build the bundle again."
            )
        odds = sum(weight * signals[name] for name, weight in self.weights.items()) + self.bias
        return list(map(float, np.exp(-np.logaddexp(0, -odds))))

    def save(self, path: Path) -> None:
        _CALIBRATION.write(path, self.model_dump(), indent=1)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls(**_CALIBRATION.read(path))
        except ValidationError as error:
            raise damaged(path, error.errors()[0]["msg"]) from error


class Evidence:
    """All the signals: a system's own, and those that need only the caption and the frames."""

    def __init__(
        self, system: System, grounding: Mapping[str, FeatureSettings], device: str
    ) -> None:
        """`grounding` has one feature set, or none."""
        self.system, self._grounding = system, {}
        for name, features in grounding.items():
            from vidcap.metrics.grounding import Grounding

            self._grounding[name] = Grounding(features, device, centred=False)

    def signals(self, batch: Sequence[ClipFeatures], captions: Sequence[Sequence[str]]) -> Signals:
        texts = [caption for own in captions for caption in own]
        clips = [clip for clip, own in zip(batch, captions, strict=True) for _ in own]
        signals = self.system.signals(batch, captions)
        signals["brevity"] = -np.log1p([len(ptb_tokens(text)) for text in texts])
        for name, grounding in self._grounding.items():
            signals["grounding"] = grounding(texts, [clip.sets[name][0] for clip in clips])
        return signals


class Calibrated(Evidence):
    """A system whose descriptions have a confidence."""

    def __init__(
        self,
        system: System,
        calibration: Calibration,
        features: Mapping[str, FeatureSettings],  # At least the set that grounding reads.
        device: str,
    ) -> None:
        name = calibration.grounding
        super().__init__(system, {name: features[name]} if name else {}, device)
        self.calibration, self.labels = calibration, system.labels

    def describe(
        self, batch: Sequence[ClipFeatures], decoding: DecodingSettings, detailed: bool = False
    ) -> list[Description]:
        found = self.system.describe(batch, decoding, detailed)
        chances = self.calibration.chances(self.signals(batch, [[each.caption] for each in found]))
        return [
            replace(each, confidence=chance * (DEFECTIVE if clip.defect else 1), doubt=clip.defect)
            for each, chance, clip in zip(found, chances, batch, strict=True)
        ]
