"""Write the results table in each of its forms."""

from harness import Job
from vidcap.report.significance import write_significance
from vidcap.report.tables import write_seed_table, write_table
from vidcap.report.typeset import write_latex, write_markdown

with Job(globals()["snakemake"]) as job:
    scores = {path.stem: path for path in job.inputs("scores")}
    write_table(scores, job.output("table"))
    job.output("table").with_suffix(".partial.tsv").unlink(missing_ok=True)  # `vidcap table`'s.
    write_seed_table(scores, job.output("seeds"))
    write_significance(scores, job.output("significance"))
    write_markdown(scores, job.wildcards["dataset"], job.output("markdown"))
    write_latex(scores, job.wildcards["dataset"], job.output("latex"))
