"""Fine-tune one seed's captioner with the mixed policy-gradient loss."""

from pathlib import Path

from harness import Job
from vidcap.config.captioners import CAPTIONERS
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import RlSettings
from vidcap.entailment.distilled import open_judge
from vidcap.training.rl import train_rl

with Job(globals()["snakemake"]) as job:
    nli = job.settings("nli", EntailmentSettings) if job.arguments["nli"] else None
    distilled = next((file.parent for file in job.inputs("distilled")), None)
    with open_judge(nli, distilled, job.device_name, job.cache / "entailment") as judge:
        train_rl(
            job.split_files("train"),
            job.split_files("val"),
            Path(job.arguments["start"]),
            job.settings("rl", RlSettings),
            job.run(),
            judge,
            job.optional_input("vocabulary"),
            CAPTIONERS.validate(job.with_revisions("captioner")),
            job.grounding(),
        )
