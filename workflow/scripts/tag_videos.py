"""Score one split's videos with a tagger."""

from harness import Job
from vidcap.entities.tagger import tag_split

with Job(globals()["snakemake"]) as job:
    tag_split(job.input("weights").parent, job.inputs("features"), job.output("scores"), job.device)
