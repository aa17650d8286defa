"""Merge entries into clips: one id, one split and clean captions for each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from vidcap.corpus.clips import Clip, Corpus, Split
from vidcap.corpus.document import Entry, Span
from vidcap.corpus.language import language_warnings
from vidcap.corpus.names import base_name, video_name, without_extension
from vidcap.corpus.splits import VAL_SHARE, episodes, hashed_split, position, split_named
from vidcap.corpus.values import clean
from vidcap.errors import VidcapError


@dataclass
class _Video:
    id: str
    name: str
    split: Split | None = None
    group: str | None = None
    split_at: str = ""
    captions: dict[Span, dict[str, list[str]]] = field(default_factory=dict)  # Then by file.

    def add(self, entry: Entry, split: Split | None) -> None:
        if split:
            if self.split not in (None, split):
                raise VidcapError(
                    f'{entry.where}: "{self.id}" is in {split}, but also in {self.split} '
                    f"({self.split_at}). Keep each video in one split; if these are two videos, "
                    "write each name with its folder."
                )
            self.split, self.split_at = split, self.split_at or entry.where
        if entry.group and (group := clean(entry.group)):
            if self.group not in (None, group):
                raise VidcapError(
                    f'{entry.where}: "{self.id}" is in the group "{group}", but also in '
                    f'"{self.group}". Keep each video in one group.'
                )
            self.group = group
        captions = self.captions.setdefault(entry.span, {}).setdefault(entry.file, [])
        captions += filter(None, map(clean, entry.captions))


def assemble(entries: Sequence[Entry], official_splits: bool = False) -> Corpus:
    names = {written: video_name(written) for written in {entry.video for entry in entries}}
    splits = _splits(entries)
    identities = _identities(set(names.values()))
    videos: dict[str, _Video] = {}
    aliases, other_names = {}, {}
    for entry in entries:
        id, fullest = identities[names[entry.video]]
        if id not in videos:
            videos[id] = _Video(id, fullest)
        videos[id].add(entry, splits[entry.split])
        if entry.start is None and entry.end is None:
            aliases[entry.alias or id] = aliases[entry.video] = id
            if entry.alias:
                other_names[entry.alias] = id
        elif entry.alias:
            aliases[entry.alias] = segment_id(id, *entry.span)

    clips, warnings = _clips(list(videos.values()), official_splits)
    if not official_splits:
        clips = _with_validation(clips, warnings)
    warnings += language_warnings([caption for clip in clips for caption in clip.captions])
    if not any(clip.captions for clip in clips):
        warnings.append(f"{entries[0].file}: no video has a caption. Check its caption column.")
    ids = {clip.id for clip in clips}
    twins = [name for name in ids if other_names.get(name, name) != name and not name.isdigit()]
    if twins:
        warnings.append(
            f'{len(twins)} clips are here under two names, such as "{min(twins)}" and '
            f'"{other_names[min(twins)]}". Give only the files that use one of them.'
        )
    aliases = {alias: id for alias, id in aliases.items() if alias not in ids}
    return Corpus(tuple(clips), tuple(warnings), aliases)


def segment_id(video: str, start: float | None, end: float | None) -> str:
    return video if start is None else f"{video}@{_time(start)}-{_time(end)}"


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


def _splits(entries: Sequence[Entry]) -> dict[str | None, Split | None]:
    """From each spelling to its split."""
    names = {entry.split: clean(entry.split or "") for entry in entries}
    has_test = any(split_named(name, eval_split="val") == "test" for name in names.values())
    splits = {
        written: split_named(name, eval_split="val" if has_test else "test")
        for written, name in names.items()
    }
    if wrong := next((e for e in entries if names[e.split] and not splits[e.split]), None):
        problem = f'the split is "{names[wrong.split]}"'
        raise VidcapError(f"{wrong.where}: {problem}. Use train, val or test.")
    return splits


def _clips(videos: list[_Video], official_splits: bool) -> tuple[list[Clip], list[str]]:
    by_folder = _episodes(videos)
    shared = {video.id: video.group or by_folder.get(video.name) for video in videos}
    stated: dict[str | None, set[Split]] = defaultdict(set)
    for video in videos:
        if shared[video.id] and video.split and video.split != "unlabelled":
            stated[shared[video.id]].add(video.split)
    clips, hashed = [], []
    for video in videos:
        # Without folder or extension, so that a split doesn't depend on how the id is written.
        group = shared[video.id] or base_name(without_extension(video.name))
        split = video.split or min(stated.get(shared[video.id], ()), default=None)
        for span, by_file in video.captions.items():
            captions = _merged(list(by_file.values()))
            id = segment_id(video.id, *span)
            if not captions and span == (None, None) and len(video.captions) > 1:
                continue  # It was only listed, to give its segments their split.
            if not captions and video.split not in ("val", "test"):
                clips.append(Clip(id, video.name, "unlabelled", (), group, *span))
                continue
            clips.append(Clip(id, video.name, split or hashed_split(group), captions, group, *span))
            if not split:
                hashed.append(id)

    warnings = []
    if by_folder:
        name = min(by_folder)
        warnings.append(
            f'Names such as that of "{name}" recur from folder to folder, so the videos of each '
            f'folder, such as "{by_folder[name]}", share a split. To choose, add a `group` column.'
        )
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


def _episodes(videos: list[_Video]) -> dict[str, str]:
    """Of the videos without a group, if a hash is to give any video its split."""
    splits = {video.split for video in videos}
    if None not in splits and ("val" in splits or "train" not in splits):
        return {}
    return episodes(video.name for video in videos if not video.group)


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
