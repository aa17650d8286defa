"""The arguments of the job that stores a split's clips."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vidcap.corpus.clips import Clip, clip_rows, load_clips
from vidcap.errors import VidcapError
from vidcap.project.plan import Plan, Wildcards
from vidcap.project.stamps import Arguments, digested, untracked


def arguments(plan: Plan, w: Wildcards) -> Arguments:
    """Captions that have only been reordered keep their stored order, and so their models."""
    clips, output = plan.catalog.corpus.split(w.split), plan.clips_file(w.split)
    rows, record = digested(clip_rows(clips)), plan.project.records.get(output)
    if record and record["stamp"]["settings"]["clips"] != rows.identity:
        with suppress(VidcapError):
            stored = load_clips(Path(output))
            if list(map(_unordered, stored)) == list(map(_unordered, clips)):
                rows = digested(clip_rows(stored))
    return {"clips": rows, "warnings": untracked(plan.catalog.corpus.warnings)}


def _unordered(clip: Clip) -> Clip:
    return replace(clip, captions=tuple(sorted(clip.captions)))
