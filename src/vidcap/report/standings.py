"""For the report: each system's score with its interval, its seeds, and its gap to the best."""

from dataclasses import dataclass
from functools import cache

from vidcap.metrics.scores import SplitScores
from vidcap.metrics.significance import Comparison, compare, intervals
from vidcap.report.axis import Axis
from vidcap.report.tables import best_systems, seed_spread


@dataclass(frozen=True)
class Standing:
    value: float
    interval: tuple[float, float] | None
    seeds: dict[str, float]
    mean: float | None
    deviation: float | None
    best: bool
    gap: Comparison | None  # This system less the best one.


@dataclass(frozen=True)
class Standings:
    """All systems on one split, in one metric."""

    systems: dict[str, Standing]
    leader: str
    axis: Axis


def standings(scored: SplitScores) -> dict[str, Standings]:
    """By metric, for those that were computed."""
    bounds = {name: intervals(system.ensemble) for name, system in scored.systems.items()}

    @cache  # One system often leads in several metrics, and one comparison gives them all.
    def gaps(name: str, leader: str) -> dict[str, Comparison]:
        return compare(scored.systems[name].ensemble, scored.systems[leader].ensemble)

    result = {}
    for metric, best in best_systems(scored).items():
        rows = {}
        for name, system in scored.systems.items():
            if (value := system.ensemble.totals[metric]) is None:
                continue
            mean, deviation = seed_spread(list(system.seeds.values()))
            totals = {label: seed.totals[metric] for label, seed in system.seeds.items()}
            rows[name] = Standing(
                value=value,
                interval=bounds[name].get(metric),
                seeds={label: total for label, total in totals.items() if total is not None},
                mean=mean[metric],
                deviation=deviation[metric],
                best=name in best and len(scored.systems) > 1,
                gap=None if name in best else gaps(name, best[0]).get(metric),
            )
        drawn = [
            x for r in rows.values() for x in (r.value, *(r.interval or ()), *r.seeds.values())
        ]
        result[metric] = Standings(rows, best[0], Axis.around(drawn))
    return result
