"""The step that adds to each piece what is said in it, and the text that it shows."""

import math
from dataclasses import replace
from pathlib import Path

from vidcap.captioning.cut import Piece, Video, unreadable
from vidcap.captioning.records import Request
from vidcap.captioning.speech import Speech, SubtitlesError
from vidcap.video.source import BadVideoError


class Hearing:
    """Give it the batches in order."""

    def __init__(self, request: Request, device: str) -> None:
        self._speech = Speech(request.whisper, device) if request.speech else None
        self._screen = None
        self._video: Video | None = None  # The one that `_speech` is in.
        if request.screen_text:
            from vidcap.captioning.screen import Screen

            self._screen = Screen()

    def __call__(self, batch: list[Piece]) -> list[Piece]:
        return [piece if piece.found else self._told(piece) for piece in batch]

    def _told(self, piece: Piece) -> Piece:
        clip, text = piece.clip, dict(piece.clip.text)
        try:
            if self._speech:
                text["speech"] = self._said(piece, self._speech)
            if self._screen:
                text["screen_text"] = self._screen.text(clip)
        except (BadVideoError, SubtitlesError) as error:  # Any other is not this video's alone.
            return replace(piece, found=error)
        except OSError as error:
            return replace(piece, found=unreadable(Path(error.filename or str(clip.video)), error))
        return replace(piece, clip=replace(clip, text=text))

    def _said(self, piece: Piece, speech: Speech) -> str:
        if not isinstance(piece.clip.video, Path):
            return ""
        if piece.video is not self._video:
            self._video = piece.video
            speech.begin(piece.clip.video, piece.start or 0)
        is_last = piece.last and (piece.whole or piece).last
        # The sound may run on a little after the last picture.
        return speech.until((piece.video.clip.end if is_last else piece.end) or math.inf)
