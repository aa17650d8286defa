"""Train the small entailment classifier on the NLI model's labels."""

from harness import Job
from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment.distil import distil

with Job(globals()["snakemake"]) as job:
    settings = job.settings("entailment", EntailmentSettings)
    distil(job.input("clips"), job.input("samples"), job.run(), settings, job.cache / "entailment")
