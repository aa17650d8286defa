"""Cross-validation over groups of clips."""

from dataclasses import replace

from vidcap.corpus.clips import Corpus, Split
from vidcap.corpus.names import base_name, without_extension
from vidcap.corpus.splits import VAL_SHARE, episodes, position
from vidcap.errors import VidcapError


def fold(corpus: Corpus, index: int, folds: int) -> Corpus:
    """Split train and val anew, with fold `index` (from 0) as "test". The real test is left out."""
    if folds < 2 or not 0 <= index < folds:
        raise VidcapError(f"There is no fold {index} of {folds}. Use 2 or more, counted from 0.")
    pool = [clip for clip in corpus.clips if clip.split in ("train", "val") and clip.captions]
    # Stated splits needed no groups, so these may still be mere names, such as a camera's.
    found = episodes(c.video for c in pool if c.group == base_name(without_extension(c.video)))
    pool = [replace(clip, group=found.get(clip.video, clip.group)) for clip in pool]
    # Dealt out in turn, so that even a few groups give folds of equal size.
    groups = sorted({clip.group for clip in pool}, key=lambda group: position(group, "fold"))
    held_out = groups[index::folds]
    rest = sorted(set(groups) - set(held_out), key=lambda group: position(group, f"fold {index}"))
    if len(groups) < max(folds, 4 if folds == 2 else 3):
        raise VidcapError(
            f"{len(groups)} groups of training and validation clips are too few for {folds} "
            "folds. Use fewer folds, or more groups."
        )
    splits: dict[str, Split] = dict.fromkeys(rest, "train")
    splits.update(dict.fromkeys(rest[: max(1, round(VAL_SHARE * len(rest)))], "val"))
    splits.update(dict.fromkeys(held_out, "test"))
    clips = tuple(replace(clip, split=splits[clip.group]) for clip in pool)
    ids = {clip.id for clip in clips}
    aliases = {alias: id for alias, id in corpus.aliases.items() if id in ids}
    return Corpus(clips, corpus.warnings, aliases)
