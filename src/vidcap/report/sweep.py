"""A sweep's table and plot. They hold only validation scores, since they choose settings."""

import json
from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path
from vidcap.files.formats import write_tsv
from vidcap.metrics.scores import METRICS, SplitScores, SystemScores
from vidcap.report.tables import cells

Points = Mapping[str, Mapping[str, object]]  # Each variant's value for each swept key.

_STYLE = {
    "text.parse_math": False,  # A $ in a value is text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}
_MARKERS = "os^Dv"


def write_sweep_table(scores: Path, points: Points, output: Path) -> None:
    rows, metrics = [], SplitScores.load(scores).metrics
    for name, system in _variants(scores, points).items():
        swept = {key: _text(value) for key, value in points[name].items()}
        counts = {"system": name, "models": system.models, "videos": system.ensemble.videos}
        rows.append(swept | counts | cells(system.ensemble.totals))
    write_tsv(output, ("system", *_axes(points), "models", "videos", *metrics), rows)


def write_sweep_plot(scores: Path, points: Points, output: Path) -> None:
    with rc_context(_STYLE), atomic_path(output) as scratch:  # type: ignore[arg-type]
        sweep_figure(scores, points).savefig(scratch, format="png", dpi=150)


def sweep_figure(scores: Path, points: Points) -> Figure:
    """A panel a metric: the key with the most values across, and a line for each of the rest."""
    variants, axes = _variants(scores, points), _axes(points)
    across = max(axes, key=lambda key: len(axes[key]))
    lines: dict[str, dict[int, SystemScores]] = {}
    for name, point in points.items():
        label = ", ".join(f"{key} = {_text(point[key])}" for key in axes if key != across)
        # Evenly spaced, as values such as 0.99, 0.999 and 0.9995 suit no scale.
        lines.setdefault(label, {})[axes[across].index(_text(point[across]))] = variants[name]

    ensembles = [system.ensemble for system in variants.values()]
    metrics = [m for m in METRICS if all(each.totals[m] is not None for each in ensembles)]
    legend_rows = -(-len(lines) // 3)
    size = (max(6, 2.7 * len(metrics)), 3.2 + 0.2 * legend_rows)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(f"Validation, {ensembles[0].videos} videos. Lines are ensembles; dots, seeds.")
    for metric, panel in zip(
        metrics, figure.subplots(1, len(metrics), squeeze=False)[0], strict=True
    ):
        for index, (label, line) in enumerate(lines.items()):
            places, colour = sorted(line), f"C{index % 10}"
            totals = [line[x].ensemble.totals[metric] for x in places]
            panel.plot(places, totals, color=colour, marker=_MARKERS[index // 10 % 5], label=label)
            seeds = [(x, seed.totals[metric]) for x in places for seed in line[x].seeds.values()]
            if seeds:
                panel.scatter(*zip(*seeds, strict=True), color=colour, s=9, alpha=0.35, linewidth=0)
        slant = {"rotation": 35, "ha": "right"} if len("  ".join(axes[across])) > 28 else {}
        panel.set_xticks(range(len(axes[across])), axes[across], **slant)
        panel.set(title=metric, xlabel=across)
        panel.margins(x=0.12)
        panel.grid(axis="y", alpha=0.25)
    if len(axes) > 1:
        entries = figure.axes[0].get_legend_handles_labels()
        figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False)
    return figure


def _variants(scores: Path, points: Points) -> dict[str, SystemScores]:
    systems = SplitScores.load(scores).systems
    for name in points:
        if name not in systems or not systems[name].ensemble.videos:
            raise VidcapError(
                f'{scores} has no scores for "{name}". A sweep is judged on the validation split: '
                "check that it has videos with captions."
            )
    return {name: systems[name] for name in points}


def _axes(points: Points) -> dict[str, list[str]]:
    """Each key's values: in order of size if they are numbers, else as they were given."""
    axes = {}
    for key in next(iter(points.values())):
        values = list(dict.fromkeys(_text(point[key]) for point in points.values()))
        try:
            axes[key] = sorted(values, key=float)
        except ValueError:
            axes[key] = values
    return axes


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
