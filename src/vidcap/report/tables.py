"""The results table, and the table of each seed's scores."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from vidcap.files.formats import write_tsv
from vidcap.metrics.scores import METRICS, OPTIONAL_METRICS, Scores, SplitScores, metrics_of

logger = logging.getLogger(__name__)

Totals = Mapping[str, float | None]


def load_scored(scores: Mapping[str, Path]) -> dict[str, SplitScores]:
    """Each split's scores, without the systems and the splits that have no scored video."""
    splits = {}
    for split, path in scores.items():
        loaded = SplitScores.load(path)
        systems = {name: each for name, each in loaded.systems.items() if each.ensemble.videos}
        if systems:
            splits[split] = SplitScores(systems, loaded.expected_videos, loaded.signature)
    return splits


def write_table(scores: Mapping[str, Path], output: Path) -> None:
    """One row for each split and system: the scores of its ensemble."""
    rows, splits = [], load_scored(scores)
    for split, scored in splits.items():
        if gap := incompleteness(split, scored):
            logger.warning(gap)
        for name, system in scored.systems.items():
            row = {"system": name, "split": split, "models": system.models}
            rows.append(row | {"videos": system.ensemble.videos} | cells(system.ensemble.totals))
    write_tsv(output, ("system", "split", "models", "videos", *metrics_of(splits.values())), rows)


def write_seed_table(scores: Mapping[str, Path], output: Path) -> None:
    """Each model's own scores, then their `mean` and sample deviation `sd`. Baselines have none."""
    rows, splits = [], load_scored(scores)
    for split, scored in splits.items():
        for name, system in scored.systems.items():
            if not system.seeds:
                continue
            mean, deviation = seed_spread(list(system.seeds.values()))
            lines = [(label, each.videos, each.totals) for label, each in system.seeds.items()]
            videos = system.ensemble.videos
            for seed, count, totals in [*lines, ("mean", videos, mean), ("sd", videos, deviation)]:
                row = {"system": name, "split": split, "seed": seed, "videos": count}
                rows.append(row | cells(totals))
    write_tsv(output, ("system", "split", "seed", "videos", *metrics_of(splits.values())), rows)


def seed_spread(seeds: Sequence[Scores]) -> tuple[Totals, Totals]:
    """Each metric's mean and sample deviation; None where too few seeds have it."""
    mean, deviation = {}, {}
    for metric in (*METRICS, *OPTIONAL_METRICS):
        values = [value for seed in seeds if (value := seed.totals.get(metric)) is not None]
        mean[metric] = statistics.fmean(values) if values else None
        deviation[metric] = statistics.stdev(values) if len(values) > 1 else None
    return mean, deviation


def best_systems(scored: SplitScores) -> dict[str, list[str]]:
    """For each metric that was computed, the systems that share the top score as it is printed."""
    best = {}
    for metric in scored.metrics:
        values = {
            name: round(value, 2)
            for name, system in scored.systems.items()
            if (value := system.ensemble.totals[metric]) is not None
        }
        if values:
            best[metric] = [name for name in values if values[name] == max(values.values())]
    return best


def incompleteness(split: str, scored: SplitScores) -> str | None:
    """A warning, if some system was scored on only a part of the split."""
    fewest = min(system.ensemble.videos for system in scored.systems.values())
    if fewest >= scored.expected_videos:
        return None
    return (
        f"The {split} split is incomplete: {fewest} of its {scored.expected_videos} videos were "
        "scored, so these scores can't be compared with others'. The data report lists the rest."
    )


def cells(totals: Totals) -> dict[str, str | None]:
    return {metric: decimals(total) for metric, total in totals.items()}


def decimals(value: float | None, places: int = 2) -> str | None:
    return None if value is None else f"{value:z.{places}f}"
