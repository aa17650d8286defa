"""Render a synthetic dataset's clips."""

from harness import Job
from vidcap.corpus.demo import render_demo

with Job(globals()["snakemake"]) as job:
    render_demo(job.output("captions").parent, job.arguments["clips"])
