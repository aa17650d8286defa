"""For the report: training histories as charts, with a line for each seed of each system."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.files.formats import MISSING, damaged, read_tsv
from vidcap.report.axis import Axis

History = list[dict[str, float]]  # A row for each epoch.

# The stages, whose losses can't share an axis. Each is known by the first column listed for it.
_STAGES = {
    "Entity tagger": {"val_F1": "Validation F1", "loss": "Training loss"},
    "Policy gradient": {
        "reward": "Reward of training samples",
        "val_reward": "Validation reward",
        "val_cider": "Validation CIDEr-D, greedy",
        "penalised": "Training samples penalised (%)",
        "val_penalised": "Validation captions penalised (%)",
        "val_distinct": "Distinct validation captions",
    },
    "Cross-entropy": {
        "loss": "Training loss",
        "val_cider": "Validation CIDEr-D, greedy",
        "val_distinct": "Distinct validation captions",
    },
}
_SHARES = {"penalised", "val_penalised"}


@dataclass(frozen=True)
class Line:
    system: str
    seed: str
    points: list[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]
    x: Axis
    y: Axis

    def path(self, line: Line) -> str:
        """SVG commands in a box of 100 x 100. The last makes a single epoch show as a dot."""
        return (
            "M"
            + "L".join(f"{self.x.at(x):g} {100 - self.y.at(y):.4g}" for x, y in line.points)
            + "h0"
        )


@dataclass(frozen=True)
class Stage:
    title: str
    systems: list[str]
    charts: list[Chart]


def stages(histories: Mapping[str, Mapping[str, Path]]) -> list[Stage]:
    """Cross-entropy, policy gradient and the tagger, for those that were run."""
    runs = {
        (system, seed): _read_history(path)
        for system, seeds in histories.items()
        for seed, path in seeds.items()
    }
    found = []
    for title, columns in _STAGES.items():
        mark = next(iter(columns))
        own = {run: rows for run, rows in runs.items() if any(mark in row for row in rows)}
        runs = {run: rows for run, rows in runs.items() if run not in own}
        if own:
            charts = [_chart(name, column, own) for column, name in columns.items()]
            systems = list(dict.fromkeys(system for system, _ in own))
            found.append(Stage(title, systems, [chart for chart in charts if chart]))
    return found[::-1]


def kept_starts(histories: Mapping[str, Mapping[str, Path]]) -> Iterator[str]:
    """A notice for each system whose training, in some seed, never beat its starting weights."""
    for system, seeds in histories.items():
        last_rows = [row for path in seeds.values() for row in _read_history(path)[-1:]]
        if kept := sum(row.get("best_epoch") == 0 for row in last_rows):
            yield (
                f"In {kept} of the {len(seeds)} trainings of {system}, no epoch validated better "
                "than the starting weights, so those were kept."
            )


def _chart(title: str, column: str, runs: Mapping[tuple[str, str], History]) -> Chart | None:
    scale = 100 if column in _SHARES else 1
    lines = [
        Line(system, seed, points)
        for (system, seed), rows in runs.items()
        if (points := [(row["epoch"], scale * row[column]) for row in rows if column in row])
    ]
    if not lines:
        return None
    epochs, values = zip(*(point for line in lines for point in line.points), strict=True)
    whole = column == "val_distinct"
    return Chart(title, lines, Axis.around([0, *epochs], integer=True), Axis.around(values, whole))


def _read_history(path: Path) -> History:
    try:
        rows = [{k: float(v) for k, v in row.items() if v != MISSING} for row in read_tsv(path)]
    except FileNotFoundError:
        raise VidcapError(f"{path} does not exist. Check the path, or build it first.") from None
    except (TypeError, ValueError) as error:
        raise damaged(path, error) from error
    if any("epoch" not in row for row in rows):
        raise damaged(path, "it has no column of epochs")
    return [{name: value for name, value in row.items() if math.isfinite(value)} for row in rows]
