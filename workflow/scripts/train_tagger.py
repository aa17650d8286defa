"""Train one seed's tagger."""

from harness import Job
from vidcap.config.entities import TaggerSettings
from vidcap.entities.training import train_tagger

with Job(globals()["snakemake"]) as job:
    train_tagger(
        job.inputs("train_features"),
        job.inputs("val_features"),
        job.input("train_mined"),
        job.input("val_mined"),
        job.input("vocabulary"),
        job.settings("tagger", TaggerSettings),
        job.run(),
    )
