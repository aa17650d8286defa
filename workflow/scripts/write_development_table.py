"""Write the tables of validation, or of cross-validation."""

from harness import Job
from vidcap.report.significance import write_significance
from vidcap.report.tables import write_seed_table, write_table

with Job(globals()["snakemake"]) as job:
    scores = {path.stem: path for path in job.inputs("scores")}
    write_table(scores, job.output("table"))
    write_seed_table(scores, job.output("seeds"))
    write_significance(scores, job.output("significance"))
