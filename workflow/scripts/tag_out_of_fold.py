"""Score each training video with a tagger that never saw it."""

from harness import Job
from vidcap.config.entities import TaggerSettings
from vidcap.entities.out_of_fold import tag_out_of_fold

with Job(globals()["snakemake"]) as job:
    tag_out_of_fold(
        job.inputs("train_features"),
        job.inputs("val_features"),
        job.input("train_mined"),
        job.input("val_mined"),
        job.input("vocabulary"),
        job.settings("tagger", TaggerSettings),
        job.run(),
        job.output("scores"),
    )
