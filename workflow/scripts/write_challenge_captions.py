"""Write captions in the VATEX challenge's form."""

from harness import Job
from vidcap.metrics.captions import write_challenge_json

with Job(globals()["snakemake"]) as job:
    write_challenge_json(job.input("captions"), job.output("captions"))
