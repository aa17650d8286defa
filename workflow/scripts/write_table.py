"""Write the results table in each of its forms."""

import logging
from pathlib import Path

from vidcap.project.script import BySplit, script
from vidcap.report.data import DataReport
from vidcap.report.significance import write_significance
from vidcap.report.tables import write_seed_table, write_table
from vidcap.report.typeset import write_latex, write_markdown


@script
def main(
    dataset: str,
    scores: BySplit,
    data: Path,
    table: Path,
    seeds: Path,
    significance: Path,
    markdown: Path,
    latex: Path,
) -> None:
    write_table(scores, table)
    table.with_suffix(".partial.tsv").unlink(missing_ok=True)  # `vidcap table`'s.
    write_seed_table(scores, seeds)
    write_significance(scores, significance)
    leaks = DataReport.load(data).leaks()
    for leak in leaks:
        logging.warning(leak)
    write_markdown(scores, dataset, markdown, leaks)
    write_latex(scores, dataset, latex, leaks)
