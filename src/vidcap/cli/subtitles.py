"""Timed captions as SubRip and WebVTT, in which a caption is never markup."""

import html
import re
from collections.abc import Iterable

from vidcap.report.escape import one_line

Cue = tuple[float, float, str]  # Start and end in seconds, and the text.

# SubRip has no escapes. An invisible word joiner breaks up what a player would obey: a tag, an
# override such as {\an8} or \N, a character reference, or the arrow of a timing line.
_SRT_MARKUP = re.compile(r"[<{\\]|&(?=#?\w+;)|--(?=>)")
_WORD_JOINER = "\u2060"


def srt(cues: Iterable[Cue]) -> str:
    blocks = []
    for number, (start, end, text) in enumerate(cues, 1):
        plain = _SRT_MARKUP.sub(rf"\g<0>{_WORD_JOINER}", one_line(text))
        blocks.append(f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{plain}\n\n")
    return "".join(blocks)


def vtt(cues: Iterable[Cue]) -> str:
    blocks = ["WEBVTT\n\n"]
    for start, end, text in cues:
        plain = html.escape(one_line(text), quote=False)
        blocks.append(f"{_clock(start, '.')} --> {_clock(end, '.')}\n{plain}\n\n")
    return "".join(blocks)


def _clock(time: float, point: str) -> str:
    seconds, milliseconds = divmod(round(1000 * time), 1000)
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{point}{milliseconds:03}"
