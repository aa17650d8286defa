"""Fit a system's confidence to the entailment verdicts on the validation split."""

from harness import Job
from vidcap.config.features import FeatureSettings
from vidcap.config.rewards import EntailmentSettings
from vidcap.systems.calibrate import calibrate
from vidcap.systems.stored import SystemFiles

with Job(globals()["snakemake"]) as job:
    calibrate(
        job.settings("system", SystemFiles),
        job.named_settings("grounding", FeatureSettings),
        job.paths("features"),
        job.input("clips"),
        job.input("details"),
        job.settings("entailment", EntailmentSettings),
        job.device_name,
        job.cache / "entailment",
    ).save(job.output("calibration"))
