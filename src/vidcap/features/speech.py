"""What is said in a clip as its one row of features, so that it is cached and bundled as any is."""

import math
from itertools import takewhile
from pathlib import Path

import torch
from torch import Tensor

from vidcap.config.features import WhisperSettings
from vidcap.features.backbone import SoundBackbone
from vidcap.features.whisper import Whisper
from vidcap.text.words import code_points
from vidcap.video.sound import sound


class SpeechBackbone(SoundBackbone):
    def __init__(self, settings: WhisperSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self.whisper = Whisper(settings.model, str(device), settings.revision)

    def hear(self, video: Path | None, start: float, end: float | None) -> Tensor:
        words = self.whisper.words(sound(video), start) if video else ()
        within = takewhile(lambda word: word.time < (end or math.inf), words)
        said = "".join(word.text for word in within if word.time >= start)
        return torch.tensor(code_points(" ".join(said.split())), dtype=torch.float32)
