"""Checks on the entries that were read, whatever their format."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from vidcap.corpus.captions import MARKER
from vidcap.corpus.clips import Clip, Layout
from vidcap.corpus.document import Entry
from vidcap.corpus.formats import msvd
from vidcap.corpus.formats.published import MSRVTT_CLIPS, msrvtt_split
from vidcap.corpus.names import base_name, video_name, video_stem
from vidcap.corpus.splits import split_named
from vidcap.corpus.values import MAX_CAPTION_CHARACTERS
from vidcap.errors import VidcapError

_MANGLED = re.compile(r"#(NAME\?|VALUE!|REF!|N/A)|\d[.,]\d+E\+\d+")
_STRUCTURE = re.compile(
    r"""[\[(]+ ?(u?(['"]).*\2 ?[,\])]|\{)|\{ ?(['"]).*\3 ?:|"""
    r"""(?:array|tensor|list)\(\[|\[[\d., -]{9}|b(['"]).*\4$|"""
    r"""c\(".*"\)$|\[[^]]{9,}, [^]]{9,}]$"""
)
_MODEL_OUTPUT = re.compile(r"(?i)(?<![a-z])(pred|hyp(s?\b|othes)|submission|generated)")
_RUN = re.compile(r"(?i)model|result|output|beam|epoch|run(?![a-z])")
_MANY_CAPTIONS = 100  # No MSVD clip has more than 81.


def fault(entry: Entry) -> str | None:
    """Why an entry can't be used, if it can't."""
    name = video_name(entry.video)
    start, end = entry.start or 0.0, math.inf if entry.end is None else entry.end
    if not name or "\n" in name or "\t" in name:
        problem = "the video's name has a line break or a tab" if name else "no video is named"
        return f"{problem}. Give every caption its video's name."
    if _MANGLED.fullmatch(name):
        problem = "is what a spreadsheet makes of an id that looks like a formula or a number"
        return f'"{name}" {problem}. Import the original with that column as text.'
    if not 0 <= start < end:
        problem = f'a segment of "{entry.video}" runs from {start:g} to {end:g} seconds'
        return f"{problem}. Give a start of 0 or more, and a later end."
    if (longest := max(map(len, entry.captions), default=0)) > MAX_CAPTION_CHARACTERS:
        problem = f"has {longest:,} characters, and the limit is {MAX_CAPTION_CHARACTERS:,}"
        return f'a caption of "{name}" {problem}. Shorten it, or look for an unclosed quote.'
    return None


def looks_serialised(caption: str) -> bool:
    return bool(_STRUCTURE.match(caption.strip()))


def caption_warnings(entries: Sequence[Entry], clips: Sequence[Clip]) -> Iterator[str]:
    """Captions that are no sentences, and clips that have too many to be one clip."""
    captioned = [clip for clip in clips if clip.captions]
    total = sum(len(clip.captions) for clip in captioned)
    if found := [(e, text) for e in entries for text in e.captions if looks_serialised(text)]:
        entry, text = found[0]
        problem = (
            f"{entry.where}: the caption {text[:60]} looks like a serialised list or object "
            f"({len(found)} of {total} do). Mend its quotes and brackets, or make it plain text."
        )
        if 2 * len(found) > total:
            raise VidcapError(problem)
        yield problem
    some = captioned[:: len(captioned) // 200 + 1]
    if marked := [text for clip in some for text in clip.captions if MARKER.search(text)]:
        yield f'Captions such as "{marked[0][:60]}" hold a tokeniser\'s markers. Remove those.'
    least = 2 if len(some) > 1 else 5
    words = [clip for clip in some if len(clip.captions) >= least and _are_words(clip.captions)]
    if 2 * len(words) > len(some):
        yield (
            f'Most captions are single words, as "{words[0].id}" has '
            f"{', '.join(words[0].captions[:5])}. If these are tokens, join each caption's."
        )
    usual = median([len(clip.captions) for clip in captioned] or [0])
    most = _MANY_CAPTIONS if usual > _MANY_CAPTIONS else max(_MANY_CAPTIONS, 5 * usual)
    if crowded := [clip for clip in captioned if len(clip.captions) > most]:
        yield (
            f'{len(crowded)} clips have over {most:g} captions, such as "{crowded[0].id}" with '
            f"{len(crowded[0].captions):,}, so many clips may have been merged into one. See with "
            "`vidcap inspect` which fields name the video and its times."
        )


def _are_words(captions: Sequence[str]) -> bool:
    """Scripts from Thai on may have no spaces."""
    unspaced = all(" " not in caption and max(caption) < "\u0e00" for caption in captions)
    return unspaced and any(len(caption) > 2 for caption in captions)


def predictions_warnings(entries: Sequence[Entry], layouts: Sequence[Layout]) -> Iterator[str]:
    """A file with one caption a clip is a model's, by its name or by what the others hold."""
    kinds = {each.file: (each.container, each.fields.get("video")) for each in layouts}
    if len(kinds) > 50 or (len(kinds) == 1 and not _MODEL_OUTPUT.search(base_name(*kinds))):
        return
    files: dict[str, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in (each for each in entries if each.captions):
        files[entry.file][video_stem(entry.video), entry.span] += entry.captions
    for file in [file for file, own in files.items() if max(map(len, own.values())) == 1]:
        own, others = files[file], [files[other] for other in files if other != file]
        theirs = {clip: [text for each in others for text in each.get(clip, ())] for clip in own}
        new = sum(bool(theirs[clip]) and own[clip][0] not in theirs[clip] for clip in own)
        most = max((sum(len(each.get(clip, ())) for clip in own) for each in others), default=0)
        is_run = _RUN.search(name := base_name(file)) or kinds.get(file) == ("JSON", "image_id")
        if _MODEL_OUTPUT.search(name) or (2 * new > len(own) and (is_run or most > 1.5 * len(own))):
            yield (
                f"{file} is read as references, but looks like a model's predictions or results, "
                "which would inflate the scores. To compare models, use `vidcap score --against`."
            )


def split_warnings(entries: Sequence[Entry]) -> Iterator[str]:
    """Stated splits of MSR-VTT or MSVD that are not those of published captioning scores."""
    stated = {(e.video, e.split, e.file) for e in entries if e.split}
    files = " ".join({base_name(file).lower() for _, _, file in stated})
    videos = {(video_stem(video), split_named(split)) for video, split, _ in stated}
    names = {name for name, _ in videos}
    # Anyone may name a clip video1, so it takes most of the ids, or the dataset's name on a file.
    is_msrvtt = len(names) > MSRVTT_CLIPS / 2 or re.search("msr.?vtt", files)
    if is_msrvtt and all(map(msrvtt_split, names)):
        signs = re.findall(r"\S*(?:(?<!\d)[179]k|jsfusion|miech)\S*", files)
        if signs := signs or [name for name, split in videos if split != msrvtt_split(name)]:
            yield (
                "These are not MSR-VTT's standard captioning splits (6513/497/2990), but probably "
                f"its retrieval splits, such as 1k-A: see {min(signs)}. Scores can't be compared "
                "with published ones. For those, give only the official files, or MSR_VTT.json."
            )
    elif (len(names) == msvd.CLIPS or "msvd" in files) and all(map(msvd.is_msvd_name, names)):
        moved = [name for name, split in videos if split != msvd.standard_split(name)]
        if moved:
            yield (
                f"These are not MSVD's standard splits (1200/100/670): {min(moved)} is in another. "
                "Scores can't be compared with published ones."
            )
