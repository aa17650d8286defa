"""Checking an untuned model's caption against the video, a sentence at a time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, islice, pairwise
from typing import cast

import numpy as np
import torch

from vidcap.config.features import FeatureSettings
from vidcap.config.training import DecodingSettings
from vidcap.metrics.grounding import Grounding, unit
from vidcap.models.vlm import UntunedVlm
from vidcap.systems.confidence import DEFECTIVE, Calibration
from vidcap.systems.sentences import Sentences, split
from vidcap.systems.system import ClipFeatures, Description, Sentence, Signals

QUESTION = "Is this statement about the video true or false? {} Answer yes if it is true, or no."
_COMMON_TOKENS = 500

Texts = Sequence[Sequence[str]]  # Each clip's sentences.


class Checked:
    """A system that leaves out the sentences whose confidence is under `least`, but for one."""

    def __init__(
        self,
        system: Sentences,
        calibration: Calibration,
        least: float,
        siglip: FeatureSettings,
        device: str,
    ) -> None:
        self.system, self.calibration, self.least = system, calibration, least
        self.labels = system.labels
        if "grounded" in calibration.weights:
            self._grounding = Grounding(siglip, device, centred=False)
        self._model = cast(UntunedVlm, system.members[0].model)

    def describe(
        self, batch: Sequence[ClipFeatures], decoding: DecodingSettings, detailed: bool = False
    ) -> list[Description]:
        found = self.system.describe(batch, decoding, detailed)
        texts = [sentences_of(each.caption) for each in found]
        chances = iter(self.calibration.chances(self.signals(batch, texts)))
        return [
            self._checked(each, own, islice(chances, len(own)), clip)
            for each, own, clip in zip(found, texts, batch, strict=True)
        ]

    @torch.no_grad()
    def signals(self, batch: Sequence[ClipFeatures], captions: Texts) -> Signals:
        """Only those that the calibration weighs, since some take as long as the caption did."""
        names = self.calibration.weights
        return {name: np.array(getattr(self, f"_{name}")(batch, captions)) for name in names}

    def _checked(
        self, found: Description, texts: Sequence[str], chances: Iterable[float], clip: ClipFeatures
    ) -> Description:
        scaled = (each * (DEFECTIVE if clip.defect else 1) for each in chances)
        judged = [Sentence(t, c, c >= self.least) for t, c in zip(texts, scaled, strict=True)]
        surest = max(judged, key=lambda each: each.confidence)
        kept = [each for each in judged if each.supported] or [surest]
        failed = {each.text for each in judged} - {each.text for each in kept}
        passed = ([s for s in sentences_of(text) if s not in failed] for text, _ in found.best)
        best = [(" ".join(own), score) for own, (_, score) in zip(passed, found.best, strict=True)]
        return replace(
            found,
            best=[each for each in best if each[0]] or found.best,
            confidence=min(each.confidence for each in kept),
            sentences=judged,
        )

    def _affirmation(self, batch: Sequence[ClipFeatures], captions: Texts) -> list[float]:
        """The model's own yes or no."""
        questions = [[QUESTION.format(text) for text in own] for own in captions]
        return self._model.affirms(self.system.encode(batch)[0], questions).tolist()

    def _likelihood(self, batch: Sequence[ClipFeatures], captions: Texts) -> list[float]:
        """Of a sentence, after those before it."""
        memory, wholes = self.system.encode(batch)[0], [[" ".join(own)] for own in captions]
        totals = []
        for row, own in zip(self._model.log_probs(memory, wholes).values, captions, strict=True):
            ends = [len(self._model.tokenizer.encode(t)) for t in accumulate(own, "{} {}".format)]
            totals += [float(row[start:end].sum()) for start, end in pairwise([0, *ends])]
        return totals

    def _plainness(self, batch: Sequence[ClipFeatures], captions: Texts) -> list[float]:
        """Every rare word is a chance to be wrong. A tokenizer numbers the commonest first."""
        tokens = (self._model.tokenizer.encode(text) for own in captions for text in own)
        return [
            -math.sqrt(sum(math.log(max(t / _COMMON_TOKENS, 1)) for t in ids)) for ids in tokens
        ]

    def _grounded(self, batch: Sequence[ClipFeatures], captions: Texts) -> list[float]:
        texts = [text for own in captions for text in own]
        return list(self._grounding(texts, self._rows(batch, captions)))

    def _steadiness(self, batch: Sequence[ClipFeatures], captions: Texts) -> list[float]:
        """How alike the frames are. A few say little of a clip that has many scenes."""
        return [float(np.linalg.norm(unit(rows).mean(0))) for rows in self._rows(batch, captions)]

    def _rows(self, batch: Sequence[ClipFeatures], captions: Texts) -> list[np.ndarray]:
        pairs = zip(batch, captions, strict=True)
        return [clip.sets[str(self.calibration.grounding)][0] for clip, own in pairs for _ in own]


def sentences_of(caption: str) -> list[str]:
    finished, rest = split(caption)
    return [*finished, rest] if rest or not finished else finished
