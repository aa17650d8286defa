"""What a dataset's scores do and do not show, in a few plain sentences. All go by CIDEr-D."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping

from vidcap.metrics.scores import Scores, SplitScores
from vidcap.metrics.significance import Comparison, compare

METRIC = "CIDEr-D"
BASELINES = ("constant", "nearest")
LEVEL = 0.05
# With fewer training clips, a ranking is mostly an accident of which ones were labelled.
LEAST_TRAINING_CLIPS = 100
# With fewer scored videos, the bootstrap's intervals are too narrow to be believed.
LEAST_VIDEOS = 30
# Captions have collapsed if this share or less are distinct, or this share or more are one caption.
COLLAPSED_SHARE = 0.2

Systems = Mapping[str, Scores]


def verdict(
    splits: Mapping[str, SplitScores], training_clips: int = 0, outside: Collection[str] = ()
) -> list[str]:
    """On the test split if it was scored. `outside` names the rows that have no bundle."""
    ranked = {split: found for split, scored in splits.items() if (found := _ranked(scored))}
    if not ranked:
        return []
    split = "test" if "test" in ranked else next(iter(ranked))
    systems = ranked[split]
    bundled = {name: each for name, each in ranked.get("val", {}).items() if name not in outside}
    sentences = [_recommendation(bundled)] if bundled else []
    sentences.append(_winner(systems, split, training_clips))
    if min(scores.videos for scores in systems.values()) >= LEAST_VIDEOS:
        sentences += [*_against_baselines(systems), *_collapse(systems)]
    return sentences


def _ranked(scored: SplitScores) -> dict[str, Scores]:
    """The systems that have the metric, the highest first."""
    systems = {name: each.ensemble for name, each in scored.systems.items() if each.ensemble.cider}
    return dict(sorted(systems.items(), key=lambda item: -(item[1].totals[METRIC] or 0)))


def _gaps(systems: Systems) -> dict[str, Comparison]:
    """The first system less each of the others."""
    (_, first), *others = systems.items()
    return {name: gap for name, scores in others if (gap := compare(first, scores).get(METRIC))}


def _winner(systems: Systems, split: str, clips: int) -> str:
    (leader, scores), *others = systems.items()
    score = f"{scores.totals[METRIC]:.1f} on {scores.videos:,} {split} videos"
    if not others:
        return f"{leader} has a {METRIC} of {score}."
    videos = min(each.videos for each in systems.values())
    gaps, causes = _gaps(systems), []
    if 0 < clips < LEAST_TRAINING_CLIPS:
        causes.append(
            f"With {clips} training clips, the ranking depends on which ones happened to be "
            f"labelled: label at least {LEAST_TRAINING_CLIPS}."
        )
    if videos < LEAST_VIDEOS:
        causes.append(
            f"The {split} split's {videos} videos are too few to test a difference: it needs at "
            f"least {LEAST_VIDEOS}."
        )
    elif tied := [name for name, gap in gaps.items() if not _is_ahead(gap)]:
        causes.append(
            f"{leader} has the highest {METRIC}, {score}, but cannot be told from {_list(tied)}. "
            + _lead(tied[0], gaps[tied[0]])
        )
    if causes:
        return " ".join(["No winner can be named.", *causes])
    lead = _lead(*next(iter(gaps.items())))
    return f"{leader} beats every other system, with a {METRIC} of {score}. {lead}"


def _lead(other: str, gap: Comparison) -> str:
    interval = f"95% interval {gap.low:z.1f} to {gap.high:z.1f}"
    return f"It leads {other} by {gap.difference:z.1f} ({interval})."


def _against_baselines(systems: Systems) -> Iterator[str]:
    baselines = [name for name in systems if name in BASELINES]
    others = [name for name in systems if name not in BASELINES]
    if not baselines:
        yield f"No baseline was run: add {_list(BASELINES)} to the dataset's systems."
    if not (baselines and others):
        return
    ahead = [
        name
        for name in others
        if all(
            # Bonferroni's correction: of many systems, one would pass by luck.
            _is_ahead(compare(systems[name], systems[baseline])[METRIC], LEVEL / len(others))
            for baseline in baselines
        )
    ]
    behind = [name for name in others if name not in ahead]
    them = f"the baseline{'s' * (len(baselines) > 1)} ({_list(baselines)})"
    if not ahead:
        yield f"No system is shown to beat {them}."
    elif behind:
        yield f"Clearly above {them}: {_list(ahead)}. Not shown to be: {_list(behind)}."
    else:
        yield f"Every system beats {them}."


def _collapse(systems: Systems) -> Iterator[str]:
    collapsed = []
    for name, scores in systems.items():
        distinct, commonest = scores.distinct_captions, max(Counter(scores.captions).values())
        if name != "constant" and not distinct > COLLAPSED_SHARE * scores.videos > commonest:
            share = f"{commonest / scores.videos:.0%}"
            collapsed.append(f"{name} ({distinct} distinct, the commonest on {share} of videos)")
    if collapsed:
        yield f"Captions have collapsed onto a few in {_list(collapsed)}."
    elif systems.keys() != {"constant"}:
        yield f"No {'other ' * ('constant' in systems)}system's captions have collapsed onto a few."


def _recommendation(validated: Systems) -> str:
    leader, scores = next(iter(validated.items()))
    videos = f"{scores.videos:,} validation video{'s' * (scores.videos > 1)}"
    choice = f"The bundle to take is {leader}, chosen on {videos} alone"
    if len(validated) > 1 and scores.videos < LEAST_VIDEOS:
        return f"{choice}, which are too few for more than a guess."
    tied = [name for name, gap in _gaps(validated).items() if not _is_ahead(gap)]
    return f"{choice}; there it cannot be told from {_list(tied)}." if tied else f"{choice}."


def _is_ahead(gap: Comparison, level: float = LEVEL) -> bool:
    return gap.difference > 0 and gap.p < level


def _list(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last
