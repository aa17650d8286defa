"""The report: one page that holds a dataset's results, and needs no other file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from vidcap.metrics.scores import SplitScores
from vidcap.metrics.significance import Comparison, compare, intervals
from vidcap.report.axis import Axis
from vidcap.report.curves import kept_starts, stages
from vidcap.report.data import DataReport
from vidcap.report.gallery import GalleryInputs, gallery
from vidcap.report.page import write_page
from vidcap.report.tables import best_systems, incompleteness, load_scored, seed_spread
from vidcap.report.verdict import verdict

# Steps of the golden angle keep neighbours apart on the colour wheel, however many there are.
_FIRST_HUE, _HUE_STEP = 255, 137.5


@dataclass(frozen=True)
class ReportInputs:
    """A section is left out if its inputs are."""

    dataset: str
    scores: Mapping[str, Path]  # By split.
    data: Path | None = None  # The data report's JSON.
    histories: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)  # By system and seed.
    gallery: GalleryInputs | None = None
    outside: Collection[str] = ()  # The rows whose captions were made elsewhere.


def write_report(inputs: ReportInputs, output: Path) -> None:
    scored = load_scored(inputs.scores)
    scores = {split: scored[split] for split in sorted(scored, key=lambda split: split != "test")}
    shown = inputs.gallery
    systems = [name for split in scores.values() for name in split.systems]
    systems += [*(shown.captions if shown else ()), *inputs.histories]
    hues = {
        name: (_FIRST_HUE + _HUE_STEP * n) % 360 for n, name in enumerate(dict.fromkeys(systems))
    }
    data = DataReport.load(inputs.data) if inputs.data else None
    training_clips = (
        sum(each.videos for each in data.splits if each.split == "train") if data else 0
    )
    gaps = [gap for split in scores if (gap := incompleteness(split, scores[split]))]
    write_page(
        "report.html",
        output,
        dataset=inputs.dataset,
        scores=scores,
        hues=hues,
        verdict=verdict(scores, training_clips, inputs.outside),
        warnings=[*gaps, *(data.leaks() if data else ()), *kept_starts(inputs.histories)],
        columns={split: columns(scores[split]) for split in scores},
        curves=stages(inputs.histories),
        data_report=data,
        data=gallery(shown, scores.get(shown.split), hues) if shown else {"videos": []},
    )


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None
    seeds: dict[str, float]
    mean: float | None
    deviation: float | None
    best: bool
    gap: Comparison | None  # This system less the best one.


@dataclass(frozen=True)
class Column:
    """All systems on one split, in one metric."""

    systems: dict[str, Estimate]
    leader: str
    axis: Axis


def columns(scored: SplitScores) -> dict[str, Column]:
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
            rows[name] = Estimate(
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
        result[metric] = Column(rows, best[0], Axis.around(drawn))
    return result
