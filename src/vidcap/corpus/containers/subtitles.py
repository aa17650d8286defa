"""The cues of SubRip, WebVTT and SubStation files."""

import html
import re
from itertools import pairwise
from typing import NamedTuple

from vidcap.corpus.document import Document

_BRACE = re.compile(r"\{(?!\\)")  # pysubs2 takes {any text} for markup, and not only {\an8}.
_WORD_TIME = re.compile(r"<\d[\d:.]+>")


class Cue(NamedTuple):
    start: float  # Seconds.
    end: float
    lines: list[str]


def read_cues(document: Document) -> list[Cue]:
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(document.text, document.name[-3:].lower())
        if len(events) < max(document.text.count("-->"), bool(re.search(r"\d:\d", document.text))):
            raise ValueError("write each cue's times as 00:00:01,500 --> 00:00:04,000")
    except (pysubs2.Pysubs2Error, ValueError, IndexError, KeyError, TypeError) as error:
        raise document.error(f"these subtitles cannot be read ({error}). Check them.") from error
    cues, has_overrides = [], events.format in ("ass", "ssa")
    for event in (each for each in events if not each.is_comment):
        event.text = event.text if has_overrides else _BRACE.sub("&#123;", event.text)
        # A blank line ends a cue, but pysubs2 adds the next one's name, or a note, to its text.
        text = html.unescape(_WORD_TIME.sub("", event.plaintext.partition("\n\n")[0]))
        lines = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
        cues.append(Cue(event.start / 1000, event.end / 1000, lines))
    return _unrolled(cues)


def _unrolled(cues: list[Cue]) -> list[Cue]:
    """Each line once. In automatic subtitles, a cue opens with the last line of the one before."""
    pairs = [(before, cue) for before, cue in pairwise(cues) if len(cue.lines) > 1]
    if 2 * sum(before.lines[-1:] == cue.lines[:1] for before, cue in pairs) <= len(pairs):
        return cues
    unrolled = cues[:1]
    for before, cue in pairwise(cues):
        if before.lines[-1:] != cue.lines[:1]:
            unrolled.append(cue)
        elif cue.lines[1:]:
            unrolled.append(cue._replace(lines=cue.lines[1:]))
        else:
            unrolled[-1] = unrolled[-1]._replace(end=cue.end)
    return unrolled
