"""Clips that no person has captioned, for a model to caption: their splits, and which they are."""

from dataclasses import replace

from vidcap.corpus.clips import Clip, Corpus
from vidcap.corpus.names import without_extension
from vidcap.corpus.splits import VAL_SHARE, episodes, position

_TAUGHT_VAL = (
    "No val clip has a person's caption, so the teacher captions val too. Its scores then say how "
    "like the teacher a system is, and not how right."
)


def for_teacher(corpus: Corpus) -> Corpus:
    """Unlabelled clips go to train, unless they are from a recording that is held out.

    A share goes to val if that has no captions. Test stays as people made it.
    """
    held_out = {clip.group for clip in corpus.clips if clip.split in ("val", "test")}
    free = [c for c in corpus.clips if c.split == "unlabelled" and c.group not in held_out]
    found = episodes(clip.video for clip in free if clip.group == clip.video)
    groups = {
        clip.id: found.get(clip.video, without_extension(clip.video))
        if clip.group == clip.video
        else clip.group
        for clip in free
    }
    val, warnings = set[str](), corpus.warnings
    if not _has_val(corpus):
        trained = {clip.group for clip in corpus.split("train")}
        ranked = sorted({*groups.values()} - trained, key=position)[: None if trained else -1]
        val = {group for group in ranked if position(group) < VAL_SHARE}
        val, warnings = val or {*ranked[: not corpus.split("val")]}, (*warnings, _TAUGHT_VAL)
    clips = (
        replace(clip, group=groups[clip.id], split="val" if groups[clip.id] in val else "train")
        if clip.id in groups
        else clip
        for clip in corpus.clips
    )
    return replace(corpus, clips=tuple(clips), warnings=warnings)


def taught(corpus: Corpus) -> list[Clip]:
    """Those that the teacher captions. A split that is scored never mixes its and people's."""
    splits = ["train"] if _has_val(corpus) else ["train", "val"]
    return [clip for clip in corpus.clips if clip.split in splits and not clip.captions]


def _has_val(corpus: Corpus) -> bool:
    return any(clip.captions for clip in corpus.split("val"))
