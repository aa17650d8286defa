"""Training clips that are, byte for byte, footage which is held out."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from vidcap.corpus.clips import Clip
from vidcap.files.digests import ContentDigests


def same_files(
    clips: Sequence[Clip], files: Mapping[str, Path], digests: ContentDigests
) -> Iterator[tuple[Clip, Clip]]:
    """Each such clip, with one of val or test. Segments of one file count where they overlap."""

    def leaking(among: Iterable[Clip], key: Callable[[Path], object]) -> list[list[Clip]]:
        groups = defaultdict(list)
        for clip in among:
            with suppress(KeyError, OSError):  # Decoding reports those, and empty files too.
                groups[key(files[clip.id])].append(clip)
        splits = {key: {clip.split for clip in group} for key, group in groups.items() if key}
        return [groups[key] for key, found in splits.items() if found > {"train"}]

    labelled = (clip for clip in clips if clip.split != "unlabelled")
    for same_size in leaking(labelled, lambda path: path.stat().st_size):  # Only these are read.
        for same in leaking(same_size, digests.of):
            held_out = [clip for clip in same if clip.split != "train"]
            for clip in (clip for clip in same if clip.split == "train"):
                yield from [(clip, other) for other in held_out if _overlap(clip, other)][:1]


def _overlap(one: Clip, other: Clip) -> bool:
    return max(one.start or 0, other.start or 0) < min(one.end or math.inf, other.end or math.inf)
