"""What is said in a clip as its one row of features, so that it is cached and bundled as any is."""

import math
from collections.abc import Iterator
from copy import copy
from itertools import takewhile, tee
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import torch
from torch import Tensor

from vidcap.config.features import WhisperSettings
from vidcap.features.backbone import SoundBackbone
from vidcap.features.whisper import Whisper
from vidcap.text.words import SPEECH_WIDTH, Word, code_points
from vidcap.video.disk import version
from vidcap.video.reader import blaming
from vidcap.video.sound import sound


class _Heard(NamedTuple):
    file: object
    start: float
    words: Iterator[Word]  # From there on. A copy of it reads ahead.


class SpeechBackbone(SoundBackbone):
    def __init__(self, settings: WhisperSettings, device: torch.device) -> None:
        super().__init__(settings, device)
        self._whisper = Whisper(settings.model, str(device), settings.revision)
        self._lock = Lock()  # A GPU's clips are decoded on several threads.
        self._latest: _Heard | None = None

    def hear(self, video: Path | None, start: float, end: float | None) -> Tensor:
        with self._lock:
            said = self._said(video, start, end or math.inf) if video else ""
        return torch.tensor(code_points(" ".join(said.split())), dtype=torch.float32)

    def _said(self, video: Path, start: float, end: float) -> str:
        """A long video's clips come in order, so each goes on from where the last was heard."""
        with blaming(video):
            heard, self._latest, file = self._latest, None, (video, version(video))
        if not heard or heard.file != file or start < heard.start:
            heard = _Heard(file, start, tee(self._whisper.words(sound(video), start), 1)[0])
        rest = heard.words
        while (first := next(copy(rest), None)) and first.time < start:
            next(rest)
        said = ""
        for word in takewhile(lambda word: word.time < end, copy(rest)):
            if len(said := said + word.text) > 2 * SPEECH_WIDTH:
                break
        self._latest = _Heard(file, start, rest)
        return said
