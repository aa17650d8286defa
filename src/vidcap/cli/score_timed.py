"""The part of `vidcap score` for captions on a model's own segments."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from vidcap.corpus.clips import Corpus
from vidcap.corpus.predictions import video_of
from vidcap.errors import VidcapError
from vidcap.metrics.coco import Scorer
from vidcap.metrics.java import HOW_TO_GET_JAVA, has_java
from vidcap.metrics.scores import Scores
from vidcap.metrics.timed import OVERLAPS, TIMED, Event, score_timelines

logger = logging.getLogger(__name__)

ByOverlap = dict[str, dict[str, float]]  # Each threshold's totals.


def score_timed(
    sets: Sequence[Mapping[str, Sequence[tuple[float, float, str]]]], annotators: Sequence[Corpus]
) -> tuple[list[Scores], str, ByOverlap]:
    """Each set's scores, their signature, and the first set's at each threshold."""
    references = defaultdict(list)
    for corpus in annotators:
        timelines = defaultdict(list)
        for clip in corpus.clips:
            if clip.captions and clip.start is not None:
                if clip.end is None:
                    raise VidcapError(f'The reference "{clip.id}" has no end. Give it one.')
                timelines[video_of(clip)].append(Event(clip.start, clip.end, clip.captions))
        for video, timeline in timelines.items():
            references[video].append(timeline)
    if len(sets[0]) < len(references):
        logger.warning(
            "The predictions cover %d of the %d videos that have timed references. Only those are "
            "scored; the challenge gives each of the others 0.",
            *(len(sets[0]), len(references)),
        )
    if not (java := has_java()):
        logger.warning(
            "METEOR and SODA are NA, as they need Java. Get it with %s.", HOW_TO_GET_JAVA
        )
    predicted = [
        {id: [Event(start, end, (text,)) for start, end, text in own] for id, own in each.items()}
        for each in sets
    ]
    scored = score_timelines(predicted, references, java)
    first = scored[0].totals
    by_overlap = {
        str(least): {m: value for m in TIMED if (value := first.get(f"{m}@{least}")) is not None}
        for least in OVERLAPS
    }
    signature = f"{Scorer({}).signature}|timed:{','.join(by_overlap)}"
    return (
        [replace(s, totals={m: s.totals[m] for m in TIMED}) for s in scored],
        signature,
        by_overlap,
    )


def format_overlaps(by_overlap: ByOverlap) -> str:
    lines = [f"{'overlap':<10}" + "".join(f"{least:>7}" for least in by_overlap)]
    for metric in next(iter(by_overlap.values())):
        lines.append(
            f"{metric:<10}" + "".join(f"{own[metric]:7.1f}" for own in by_overlap.values())
        )
    return "\n".join(lines)
