"""Train one seed's captioner with cross-entropy."""

from pathlib import Path

from harness import Job
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.training import XeSettings
from vidcap.training.xe import train_xe

with Job(globals()["snakemake"]) as job:
    start = job.arguments["start"]
    train_xe(
        job.split_files("train"),
        job.split_files("val"),
        job.optional_input("vocabulary"),
        CAPTIONERS.validate(job.with_revisions("captioner")),
        job.settings("xe", XeSettings),
        job.run(),
        Path(start) if start else None,
    )
