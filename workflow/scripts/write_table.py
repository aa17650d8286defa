"""Write the results table in each of its forms."""

import logging

from harness import Job
from vidcap.report.data import DataReport
from vidcap.report.significance import write_significance
from vidcap.report.tables import write_seed_table, write_table
from vidcap.report.typeset import write_latex, write_markdown

with Job(globals()["snakemake"]) as job:
    scores = {path.stem: path for path in job.inputs("scores")}
    write_table(scores, job.output("table"))
    job.output("table").with_suffix(".partial.tsv").unlink(missing_ok=True)  # `vidcap table`'s.
    write_seed_table(scores, job.output("seeds"))
    write_significance(scores, job.output("significance"))
    leaks = DataReport.load(job.input("data")).leaks()
    for leak in leaks:
        logging.warning(leak)
    write_markdown(scores, job.wildcards["dataset"], job.output("markdown"), leaks)
    write_latex(scores, job.wildcards["dataset"], job.output("latex"), leaks)
