"""Write the ablation table, from cross-validation."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.report.ablation import Fold, write_ablation


@script
def main(
    scores: Path, folds: dict[str, list[tuple[Path, Path]]], table: Path, significance: Path
) -> None:
    by_row = {row: [Fold(*pair) for pair in pairs] for row, pairs in folds.items()}
    write_ablation(scores, by_row, table, significance)
