"""What was read, for people to check: layouts, counts and a few clips."""

from collections import defaultdict
from collections.abc import Iterator

from vidcap.corpus.clips import SPLITS, Corpus, Layout
from vidcap.corpus.values import clean

_ROLES = ("video", "id", "caption", "split", "group", "start", "end", "duration", "segment")
_SHOWN = 3


def summary(corpus: Corpus) -> list[str]:
    lines = []
    for name, layout in _layouts(corpus):
        rows = {**_fields(layout), "ignored": _some(layout.ignored, 30)}
        lines += [f"{name}: {layout.container}"]
        lines += [*(f"  {role:<10} {field}" for role, field in rows.items() if field), ""]
    videos = len({clip.video for clip in corpus.clips})
    lines += [f"{len(corpus.clips):,} clips of {videos:,} videos", *_counts(corpus), ""]
    clips = [clip for clip in corpus.clips if clip.captions] or corpus.clips
    count = min(_SHOWN, len(clips))
    for clip in (clips[index * len(clips) // count] for index in range(count)):
        end = "the end" if clip.end is None else f"{clip.end:g} s"
        segment = "" if clip.start is None else f", from {clip.start:g} s to {end}"
        lines.append(clean(f"{clip.id} ({clip.split}): {clip.video}{segment}"))
        lines += [f"  {caption}" for caption in clip.captions[:_SHOWN]]
        if more := clip.captions[_SHOWN:]:
            lines.append(f"  and {len(more)} more")
    if corpus.bad_rows:
        lines += ["", "Left out:", *(f"  {clean(row)}" for row in corpus.bad_rows[:20])]
        if more := corpus.bad_rows[20:]:
            lines.append(f"  and {len(more):,} more")
    return lines


def short_summary(corpus: Corpus) -> list[str]:
    """A line for each layout and each split, and one clip."""
    lines = []
    for name, layout in _layouts(corpus):
        fields = [f"{role} = {field}" for role, field in _fields(layout).items()]
        ignored = [f"ignored: {_some(layout.ignored, 5)}"] if layout.ignored else []
        lines.append(f"  {name}: {'; '.join([layout.container, *fields, *ignored])}")
    lines += _counts(corpus)
    if clip := next((clip for clip in corpus.clips if clip.captions), None):
        lines.append(f"  For example, {clean(clip.id)}: {clip.captions[0][:200]}")
    return lines


def _layouts(corpus: Corpus) -> Iterator[tuple[str, Layout]]:
    """Each way of reading once, with its files."""
    alike = defaultdict(list)
    for layout in corpus.layouts:
        alike[layout.container, *layout.fields.items(), layout.ignored].append(layout)
    for layouts in alike.values():
        yield _some(tuple(layout.file for layout in layouts), _SHOWN), layouts[0]


def _fields(layout: Layout) -> dict[str, str]:
    roles = dict.fromkeys([*_ROLES, *layout.fields])
    return {role: clean(layout.fields[role]) for role in roles if role in layout.fields}


def _counts(corpus: Corpus) -> Iterator[str]:
    for split in SPLITS:
        if clips := corpus.split(split):
            captions = sum(len(clip.captions) for clip in clips)
            yield f"  {split:<10} {len(clips):>7,} clips {captions:>9,} captions"


def _some(names: tuple[str, ...], most: int) -> str:
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return clean(", ".join(names[:most])) + more
