"""Timed captions as SubRip and WebVTT, in which a caption is never markup."""

import html
import re
from collections.abc import Iterable

from vidcap.captioning.records import Record
from vidcap.text.lines import one_line

# SubRip has no escapes. An invisible word joiner breaks up what a player would obey: a tag, an
# override such as {\an8} or \N, a character reference, or the arrow of a timing line.
_SRT_MARKUP = re.compile(r"[<{\\]|&(?=#?\w+;)|--(?=>)")
_CUE_NUMBER = re.compile(r"^\d+\n(?=.* --> )", re.MULTILINE)  # Optional in WebVTT.
# These tell descriptions from speech, and no player shows them. SubRip has no comments, so each
# cue ends with its mark, which then outlasts edits, and a copy into the video as a track.
_NOTE, _CUE_MARK = "NOTE vidcap's descriptions of the picture", 2 * "\N{WORD JOINER}"


def subtitles(records: Iterable[Record], format: str) -> str:
    """`format` is srt or vtt."""
    from pysubs2 import SSAEvent, SSAFile

    file = SSAFile()
    for record in records:
        start, end, text = record["start"] or 0, record["end"] or 0, record["caption"] or ""
        if format == "srt":
            text = _SRT_MARKUP.sub("\\g<0>\N{WORD JOINER}", text) + _CUE_MARK
        else:  # pysubs2 itself obeys a backslash.
            text = html.escape(text, quote=False).replace("\\", "&#92;")
        file.append(SSAEvent(round(1000 * start), round(1000 * end), one_line(text)))
    written = file.to_string(format, keep_ssa_tags=True)
    if format == "srt":
        return written
    return _CUE_NUMBER.sub("", written).replace("\n\n", f"\n\n{_NOTE}\n\n", 1)


def are_descriptions(content: bytes) -> bool:
    """Whether `subtitles` wrote these, however they have been edited or saved since."""
    encodings = ("utf-8", "utf-16-le", "utf-16-be")
    return any(mark.encode(each) in content for mark in (_NOTE, _CUE_MARK) for each in encodings)
