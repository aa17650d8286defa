"""Write a sweep's validation scores as a table and a plot."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.config.sweeps import Point
from vidcap.report.sweep import write_sweep_plot, write_sweep_table


@script
def main(scores: Path, points: list[tuple[str, Point]], table: Path, plot: Path) -> None:
    write_sweep_table(scores, dict(points), table)
    write_sweep_plot(scores, dict(points), plot)
