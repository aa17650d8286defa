"""What is said in each piece: from subtitles beside the video or inside it, or else Whisper."""

import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from vidcap.captioning.subtitles import are_descriptions
from vidcap.corpus.names import SUBTITLE_EXTENSIONS, normal_name, sidecar_stem, without_extension
from vidcap.errors import VidcapError
from vidcap.text.lines import one_line
from vidcap.text.words import UNSPACED, Word

if TYPE_CHECKING:
    from vidcap.corpus.containers.subtitles import Cue
    from vidcap.features.whisper import Whisper

WHISPER = "openai/whisper-base"
_NOT_SAID = re.compile(r"\[[^\]]*\]|^\W*\([^)]*\)\W*$|[♪♫]")  # Such as [Music].
_WORD = re.compile(rf"\s*(?:{UNSPACED}|(?:(?!{UNSPACED})\S)+)")
logger = logging.getLogger(__name__)


class SubtitlesError(VidcapError):
    """A video's subtitles can't be read."""


class Speech:
    """Give it each video's pieces in order. The video is heard once, wherever it is cut."""

    def __init__(self, whisper: str | None, device: str) -> None:
        """A `whisper` that is named transcribes every video, whatever subtitles it has."""
        self._named, self._device = whisper, device
        self._words: Iterator[Word] = iter(())
        self._next: Word | None = None

    def begin(self, video: Path, start: float = 0) -> None:
        self._next = None  # Also if this fails.
        if not self._named and (words := _spread(_cues(video))):
            self._words = iter(words)
        else:
            from vidcap.video.sound import sound

            self._words = self.whisper.words(sound(video), start)
        self._next = next((word for word in self._words if word.time >= start), None)

    def until(self, end: float = math.inf) -> str:
        """The words from the last call's end."""
        said = ""
        while self._next and self._next.time < end:
            said, self._next = said + self._next.text, next(self._words, None)
        return " ".join(one_line(said).split())

    @property
    def whisper(self) -> "Whisper":
        from vidcap.features.whisper import loaded

        return loaded(self._named or WHISPER, self._device)


def subtitles_beside(video: Path) -> Path | None:
    """`name.srt`, or else `name.en.srt` or another language's. Our own captions are no speech."""
    folder = video.parent
    try:
        named = _subtitles_in(folder.absolute(), folder.stat().st_mtime_ns)
    except OSError:  # The video's own error will say so.
        return None
    files = (folder / name for name in named.get(without_extension(normal_name(video.name)), ()))
    return next(filter(_may_be_speech, files), None)


def _may_be_speech(file: Path) -> bool:
    try:
        return file.is_file() and bool(data := file.read_bytes()) and not are_descriptions(data)
    except OSError:  # Its video alone will fail, when it is read for its words.
        return True


@lru_cache(8)
def _subtitles_in(folder: Path, version: int) -> dict[str, list[str]]:
    names = [name for name in os.listdir(folder) if name.lower().endswith(SUBTITLE_EXTENSIONS)]
    found = defaultdict(list)
    for name in sorted(names, key=lambda name: (name.count("."), ".en" not in name, name)):
        found[sidecar_stem(name)].append(name)
    return found


def _cues(video: Path) -> "list[Cue]":
    from vidcap.corpus.containers.subtitles import Cue, read_cues
    from vidcap.corpus.document import Document
    from vidcap.video.sound import subtitle_track

    if file := subtitles_beside(video):
        logger.info("%s: its speech is read from %s.", video, file.name)
        try:
            return read_cues(Document(str(file), file.read_bytes()))
        except VidcapError as error:
            raise SubtitlesError(str(error)) from error
    cues = [Cue(*each) for each in subtitle_track(video)]
    return [] if are_descriptions("".join(x for cue in cues for x in cue.lines).encode()) else cues


def _spread(cues: "Iterable[Cue]") -> list[Word]:
    """Each cue's words, evenly over its time."""
    words = list[Word]()
    for start, end, lines in cues:
        said = _WORD.findall(" " + _NOT_SAID.sub("", " ".join(lines)))
        step = (end - start) / max(1, len(said))
        words += [Word(start + (n + 0.5) * step, word) for n, word in enumerate(said)]
    return sorted(words, key=lambda word: word.time)
