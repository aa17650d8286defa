"""Fine-tune one seed's captioner with the mixed policy-gradient loss."""

from harness import Job
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import RlSettings
from vidcap.metrics.entailment import Entailment
from vidcap.training.rl import train_rl

with Job(globals()["snakemake"]) as job:
    exact = None
    if job.arguments["nli"]:
        nli = job.settings("nli", EntailmentSettings)
        exact = Entailment(nli, job.device, job.cache / "entailment")
    train_rl(
        job.split_files("train"),
        job.split_files("val"),
        job.input("start").parent,
        job.settings("rl", RlSettings),
        job.run(),
        exact,
        job.optional_input("vocabulary"),
    )
    if exact:
        exact.save()
