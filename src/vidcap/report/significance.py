"""The table of intervals and paired tests."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from vidcap.files.formats import write_tsv
from vidcap.metrics.scores import SplitScores
from vidcap.metrics.significance import compare, intervals
from vidcap.report.tables import decimals, load_scored

COLUMNS = ("split", "metric", "system", "versus", "videos", "value", "low", "high", "p")


def write_significance(scores: Mapping[str, Path], output: Path) -> None:
    """Each system's scores with 95% intervals, then each pair's differences, which have a p."""
    splits = load_scored(scores).items()
    write_tsv(output, COLUMNS, [row for each in splits for row in significance_rows(*each)])


def significance_rows(
    split: str, scored: SplitScores, metrics: Sequence[str] = ()
) -> list[dict[str, object]]:
    found = [{"split": split} | row for row in (*_intervals(scored), *_tests(scored))]
    return [row for metric in metrics or scored.metrics for row in found if row["metric"] == metric]


def _intervals(scored: SplitScores) -> Iterator[dict[str, object]]:
    for name, system in scored.systems.items():
        scores = system.ensemble
        bounds = intervals(scores)
        for metric, value in scores.totals.items():
            if value is not None:
                row = {"metric": metric, "system": name, "videos": scores.videos}
                yield row | _estimate(value, *bounds.get(metric, (None, None)))


def _tests(scored: SplitScores) -> Iterator[dict[str, object]]:
    # The later system comes first, since baselines are listed before what should improve on them.
    for versus, name in combinations(scored.systems, 2):
        ours, theirs = scored.systems[name].ensemble, scored.systems[versus].ensemble
        videos = len(set(ours.ids) & set(theirs.ids))
        for metric, test in compare(ours, theirs).items():
            row = {"metric": metric, "system": name, "versus": versus, "videos": videos}
            yield row | _estimate(test.difference, test.low, test.high) | {"p": decimals(test.p, 4)}


def _estimate(value: float, low: float | None, high: float | None) -> dict[str, object]:
    return {"value": decimals(value), "low": decimals(low), "high": decimals(high)}
