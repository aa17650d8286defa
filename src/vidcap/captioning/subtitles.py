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


def subtitles(records: Iterable[Record], format: str) -> str:
    """`format` is srt or vtt."""
    from pysubs2 import SSAEvent, SSAFile

    file = SSAFile()
    for record in records:
        start, end, text = record["start"] or 0, record["end"] or 0, record["caption"] or ""
        if format == "srt":
            text = _SRT_MARKUP.sub("\\g<0>\N{WORD JOINER}", text)
        else:  # pysubs2 itself obeys a backslash.
            text = html.escape(text, quote=False).replace("\\", "&#92;")
        file.append(SSAEvent(round(1000 * start), round(1000 * end), one_line(text)))
    written = file.to_string(format, keep_ssa_tags=True)
    return written if format == "srt" else _CUE_NUMBER.sub("", written)
