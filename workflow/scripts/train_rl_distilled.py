"""Fine-tune as train_rl does, with the distilled classifier as the judge of entailment."""

from harness import Job
from vidcap.config.training import RlSettings
from vidcap.metrics.distilled import DistilledEntailment
from vidcap.training.rl import train_rl

with Job(globals()["snakemake"]) as job:
    train_rl(
        job.split_files("train"),
        job.split_files("val"),
        job.input("start").parent,
        job.settings("rl", RlSettings),
        job.run(),
        DistilledEntailment.load(job.input("distilled").parent, job.device),
        job.optional_input("vocabulary"),
    )
