"""Count the raters' answers to a blind comparison."""

from harness import Job
from vidcap.report.tally import tally

with Job(globals()["snakemake"]) as job:
    tally(job.output("tally").with_name("key.json"), job.inputs("answers"), job.output("tally"))
