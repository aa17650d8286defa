"""Download stanza's English models."""

from harness import Job
from vidcap.entities.mining import download_stanza

with Job(globals()["snakemake"]) as job:
    download_stanza(job.output("models"))
