"""Write the tables of validation, or of cross-validation."""

from pathlib import Path

from vidcap.project.script import BySplit, script
from vidcap.report.significance import write_significance
from vidcap.report.tables import write_seed_table, write_table


@script
def main(scores: BySplit, table: Path, seeds: Path, significance: Path) -> None:
    write_table(scores, table)
    write_seed_table(scores, seeds)
    write_significance(scores, significance)
