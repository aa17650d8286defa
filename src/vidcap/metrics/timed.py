"""Captions on a model's own segments: the ActivityNet challenge's measures, and SODA.

They follow the scripts of Krishna et al. 2017, as revised for the 2018 challenge, and of Fujita et
al. 2020. Each is computed for one video at a time, so a total is a mean over the videos.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vidcap.metrics.cider import CiderD
from vidcap.metrics.coco import counts_of, tokenise
from vidcap.metrics.java import meteor_statistics
from vidcap.metrics.scores import Array, Scores
from vidcap.metrics.totals import meteor, total

OVERLAPS = (0.3, 0.5, 0.7, 0.9)
TIMED = ("Precision", "Recall", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr-D", "SODA")
_NO_MATCH = ("qzxjvkwqzxjvkw",)  # The reference of a segment that overlaps none.


class Event(NamedTuple):
    start: float
    end: float
    captions: tuple[str, ...]  # A prediction has one.


Timeline = Sequence[Event]
Pair = tuple[str, tuple[str, ...]]  # A caption, and its references.


def score_timelines(
    sets: Sequence[Mapping[str, Timeline]], references: Mapping[str, Sequence[Timeline]], java: bool
) -> list[Scores]:
    """Each set has a timeline for some videos, and `references` one from each of their annotators.

    Beside the means over `OVERLAPS`, the totals have such as "Recall@0.5". METEOR and SODA need
    `java`.
    """
    ids = sorted({id for timelines in sets for id in timelines})
    every = [each for id in ids for each in references[id]]
    every += [each for timelines in sets for each in timelines.values()]
    tokens = tokenise({text for own in every for event in own for text in event.captions}, java)

    def tokenised(timeline: Timeline) -> Timeline:
        return [e._replace(captions=tuple(tokens[c] for c in e.captions)) for e in sorted(timeline)]

    truth = {id: [*map(tokenised, references[id])] for id in ids}
    videos = [{id: _Video(tokenised(own[id]), truth[id]) for id in sorted(own)} for own in sets]
    pairs = sorted({pair for own in videos for video in own.values() for pair in video.pairs()})
    asked = [(str(n), caption) for n, (caption, _) in enumerate(pairs)]
    answers = {str(n): theirs for n, (_, theirs) in enumerate(pairs)}
    tables = counts_of(asked, answers)
    if java:
        tables["METEOR"] = meteor_statistics([c for c, _ in pairs], [r for _, r in pairs])
    counts = {metric: dict(zip(pairs, table, strict=True)) for metric, table in tables.items()}
    return [
        _gathered({id: video.scores(counts) for id, video in own.items()}, timelines)
        for own, timelines in zip(videos, sets, strict=True)
    ]


def overlaps(ours: Timeline, theirs: Timeline) -> Array:
    """Intersection over union, (ours, theirs). As in both scripts, it is a hair under the truth."""
    a, b = (np.array([event[:2] for event in each]).reshape(-1, 2) for each in (ours, theirs))
    shared = (np.minimum(a[:, None, 1], b[:, 1]) - np.maximum(a[:, None, 0], b[:, 0])).clip(0)
    return np.asarray(shared / (np.diff(a) + np.diff(b).T - shared + 1e-8))


def best_ordered_sum(worth: Array) -> float:
    """The most that pairs of a row and a column add up to, if no two share one, or cross."""
    best = np.zeros(worth.shape[1] + 1)  # By the number of columns used.
    for row in worth:
        best[1:] = np.maximum.accumulate(np.maximum(best[1:], best[:-1] + row))
    return float(best[-1])


class _Video:
    def __init__(self, predicted: Timeline, annotations: Sequence[Timeline]) -> None:
        self.captions = [event.captions[0] for event in predicted]
        self.annotations = [(each, overlaps(predicted, each)) for each in annotations]

    def pairs(self) -> Iterator[Pair]:
        """All that `scores` will look up."""
        for least in OVERLAPS:
            yield from self._matches(least)
        for events, overlap in self.annotations:
            for ours, theirs in np.argwhere(overlap):
                yield from self._swapped(ours, events[theirs])

    def scores(self, counts: Mapping[str, Mapping[Pair, Array]]) -> dict[str, float]:
        found: dict[str, float] = {}
        for least in OVERLAPS:
            at_least = self._segments(least) | _text(self._matches(least), counts)
            found |= {f"{metric}@{least}": value for metric, value in at_least.items()}
        means = {m: float(np.mean([found[f"{m}@{least}"] for least in OVERLAPS])) for m in at_least}
        if "METEOR" in counts:
            means["SODA"] = max(self._soda(*each, counts["METEOR"]) for each in self.annotations)
        return means | found

    def _segments(self, least: float) -> dict[str, float]:
        """One segment may match many. Each measure takes the annotator who suits it best."""
        hits = [overlap >= least for _, overlap in self.annotations]
        return {
            "Precision": max(each.any(axis=1).sum() for each in hits) / max(len(self.captions), 1),
            "Recall": max(each.any(axis=0).mean() for each in hits),
        }

    def _matches(self, least: float) -> list[Pair]:
        """A caption counts once for each segment that it overlaps enough, or else once as wrong."""
        pairs = []
        for row, caption in enumerate(self.captions):
            matched = [
                events[column].captions
                for events, overlap in self.annotations
                for column in np.flatnonzero(overlap[row] >= least).tolist()
            ]
            pairs += [(caption, theirs) for theirs in matched or [_NO_MATCH]]
        return pairs

    def _soda(self, events: Timeline, overlap: Array, counts: Mapping[Pair, Array]) -> float:
        """SODA_c: the F-measure of overlap x METEOR, over the best matching that keeps order."""
        worth = np.zeros_like(overlap)
        for ours, theirs in np.argwhere(overlap):
            similar = max(meteor(counts[pair]) for pair in self._swapped(ours, events[theirs]))
            worth[ours, theirs] = overlap[ours, theirs] * similar
        return 2 * best_ordered_sum(worth) / sum(worth.shape)

    def _swapped(self, row: int, event: Event) -> list[Pair]:
        """SODA's script, whose figures are published, gives METEOR the prediction as reference."""
        return [(reference, (self.captions[row],)) for reference in event.captions]


def _text(pairs: Sequence[Pair], counts: Mapping[str, Mapping[Pair, Array]]) -> dict[str, float]:
    """The pairs are a corpus of their own, also for CIDEr-D's document frequencies."""
    if not pairs:
        return dict.fromkeys([*counts, "CIDEr-D"], 0.0)
    sums = {metric: np.sum([own[pair] for pair in pairs], axis=0) for metric, own in counts.items()}
    found = {metric: float(total(metric, each, len(pairs))) / 100 for metric, each in sums.items()}
    references = {str(n): [text.split() for text in own] for n, (_, own) in enumerate(pairs)}
    cider = CiderD(references).score(list(references), [caption.split() for caption, _ in pairs])
    return found | {"CIDEr-D": float(cider.mean())}


def _gathered(
    videos: Mapping[str, Mapping[str, float]], timelines: Mapping[str, Timeline]
) -> Scores:
    names = next(iter(videos.values()))
    columns = {name: np.array([[each[name]] for each in videos.values()]) for name in names}
    totals = dict.fromkeys(TIMED) | {name: 100 * float(c.mean()) for name, c in columns.items()}
    said = (" ".join(event.captions[0] for event in sorted(timelines[id])) for id in videos)
    return Scores(
        tuple(videos), tuple(said), totals, {m: columns[m] for m in TIMED if m in columns}
    )
