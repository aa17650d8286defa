"""Merge entries into clips: one id, one split and clean captions for each."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from vidcap.corpus.clips import Clip, Corpus, Split
from vidcap.corpus.document import Entry
from vidcap.corpus.language import language_warnings
from vidcap.corpus.names import base_name, normal_name, without_extension
from vidcap.corpus.splits import SPLIT_NAMES, VAL_SHARE, hashed_split, position
from vidcap.errors import VidcapError

MAX_CAPTION_CHARACTERS = 5_000  # MSR-VTT's longest has 367.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u2060\ufeff\ud800-\udfff]"
)
Span = tuple[float | None, float | None]


@dataclass
class _Video:
    id: str
    name: str
    split: Split | None = None
    group: str | None = None
    split_at: str = ""
    captions: dict[Span, dict[str, list[str]]] = field(default_factory=dict)  # Then by file.

    def add(self, entry: Entry) -> None:
        if entry.split and (split := _split(entry)):
            if self.split not in (None, split):
                raise VidcapError(
                    f'{entry.where}: "{self.id}" is in {split}, but also in {self.split} '
                    f"({self.split_at}). Keep each video in one split."
                )
            self.split, self.split_at = split, self.split_at or entry.where
        if entry.group and (group := clean(entry.group)):
            if self.group not in (None, group):
                raise VidcapError(
                    f'{entry.where}: "{self.id}" is in the group "{group}", but also in '
                    f'"{self.group}". Keep each video in one group.'
                )
            self.group = group
        if (longest := max(map(len, entry.captions), default=0)) > MAX_CAPTION_CHARACTERS:
            raise VidcapError(
                f'{entry.where}: a caption of "{self.id}" has {longest:,} characters, and the '
                f"limit is {MAX_CAPTION_CHARACTERS:,}. Shorten it, or look for an unclosed quote."
            )
        captions = self.captions.setdefault(_span(entry), {}).setdefault(entry.file, [])
        captions += filter(None, map(clean, entry.captions))


def clean(text: str) -> str:
    """One line, single spaces, composed accents."""
    if text.isascii() and text.isprintable() and "  " not in text:
        return text.strip()
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def assemble(entries: Sequence[Entry], official_splits: bool = False) -> Corpus:
    names: dict[str, str] = {}
    for entry in entries:
        if entry.video not in names:
            names[entry.video] = _name(entry)
    identities = _identities(set(names.values()))
    videos: dict[str, _Video] = {}
    aliases = {}
    for entry in entries:
        id, fullest = identities[names[entry.video]]
        if id not in videos:
            videos[id] = _Video(id, fullest)
        videos[id].add(entry)
        if entry.start is None and entry.end is None:
            aliases[entry.video] = aliases[entry.alias or id] = id

    clips, warnings = _clips(list(videos.values()), official_splits)
    if not official_splits:
        clips = _with_validation(clips, warnings)
    warnings += language_warnings([caption for clip in clips for caption in clip.captions])
    if not any(clip.captions for clip in clips):
        warnings.append(f"{entries[0].file}: no video has a caption. Check its caption column.")
    ids = {clip.id for clip in clips}
    aliases = {alias: id for alias, id in aliases.items() if alias not in ids}
    return Corpus(tuple(clips), tuple(warnings), aliases)


def _name(entry: Entry) -> str:
    name = normal_name(_INVISIBLE.sub("", entry.video).strip())
    if not name or "\n" in name or "\t" in name:
        problem = "the video's name has a line break or a tab" if name else "no video is named"
        raise VidcapError(f"{entry.where}: {problem}. Give every caption its video's name.")
    if re.fullmatch(r"#(NAME\?|VALUE!|REF!|N/A)|\d[.,]\d+E\+\d+", name):
        raise VidcapError(
            f'{entry.where}: the video is "{name}", which is what a spreadsheet makes of an id '
            "that looks like a formula or a number. Import the original with that column as text."
        )
    return name


def _identities(names: set[str]) -> dict[str, tuple[str, str]]:
    """Each name's id and fullest spelling. An id has a folder or extension only if it needs it."""
    spellings = defaultdict(list)
    for name in names:
        spellings[without_extension(name)].append(name)
    uses = Counter(map(base_name, spellings))
    identities = {}
    for stem, written in spellings.items():
        id = base_name(stem) if uses[base_name(stem)] == 1 else stem
        several = len({name.lower() for name in written if name != stem}) > 1
        for name in written:
            identities[name] = (name, name) if several else (id, max(written))
    return identities


def _split(entry: Entry) -> Split | None:
    name = clean(entry.split or "")
    key = unicodedata.normalize("NFKC", name).lower().rstrip(".")
    if name and key not in SPLIT_NAMES:
        raise VidcapError(f'{entry.where}: the split is "{name}". Use train, val or test.')
    return SPLIT_NAMES.get(key)


def _span(entry: Entry) -> Span:
    if entry.start is None and entry.end is None:
        return None, None
    start, end = entry.start or 0.0, math.inf if entry.end is None else entry.end
    if not 0 <= start < end:
        raise VidcapError(
            f"{entry.where}: the segment runs from {start:g} to {end:g} seconds. "
            "Give a start of 0 or more, and a later end."
        )
    return start, entry.end


def _clips(videos: list[_Video], official_splits: bool) -> tuple[list[Clip], list[str]]:
    stated: dict[str | None, set[Split]] = defaultdict(set)
    for video in videos:
        if video.group and video.split and video.split != "unlabelled":
            stated[video.group].add(video.split)
    clips, hashed = [], []
    for video in videos:
        # Without folder or extension, so that a split doesn't depend on how the id is written.
        group = video.group or base_name(without_extension(video.name))
        split = video.split or min(stated.get(video.group, ()), default=None)
        for span, by_file in video.captions.items():
            captions = _merged(list(by_file.values()))
            id = video.id if span[0] is None else f"{video.id}@{_time(span[0])}-{_time(span[1])}"
            if not captions and video.split not in ("val", "test"):
                clips.append(Clip(id, video.name, "unlabelled", (), group, *span))
                continue
            clips.append(Clip(id, video.name, split or hashed_split(group), captions, group, *span))
            if not split:
                hashed.append(id)

    warnings = []
    if hashed and (official_splits or any(video.split for video in videos)):
        warnings.append(
            f'{len(hashed)} clips, such as "{min(hashed)}", have no stated split, so a hash gave '
            "them one. To choose it, add a `split` column, or put the split in the file's name."
        )
    parted = [group for group, splits in stated.items() if group and len(splits) > 1]
    if parted and not official_splits:
        warnings.append(
            f'{len(parted)} groups, such as "{min(parted)}", are stated to be in several splits, '
            "which can flatter the scores. Keep each group in one."
        )
    return sorted(clips, key=lambda clip: clip.id), warnings


def _time(seconds: float | None) -> str:
    return "" if seconds is None else repr(float(seconds)).removesuffix(".0")


def _merged(files: list[list[str]]) -> tuple[str, ...]:
    """A caption twice in one file is two people's. In two files, it is a copy of the data."""
    captions = files[0]
    for more in files[1:]:
        captions = [*captions, *(Counter(more) - Counter(captions)).elements()]
    return tuple(captions)


def _with_validation(clips: list[Clip], warnings: list[str]) -> list[Clip]:
    """Training stops by validation scores, so a corpus of only train and test lends some."""
    if any(clip.split == "val" for clip in clips):
        return clips
    lent = {c.id for c in clips if c.split == "train" and position(c.group) >= 1 - VAL_SHARE}
    if not lent or len(lent) == sum(clip.split == "train" for clip in clips):
        return clips
    warnings.append(
        f"No clip is in val, so {len(lent)} training clips were set aside for it, by a hash. "
        "To choose them yourself, give them the split val."
    )
    return [replace(clip, split="val") if clip.id in lent else clip for clip in clips]
