"""Train the small entailment classifier on the NLI model's labels."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.rewards import EntailmentSettings
from vidcap.entailment.distil import distil


@script
def main(clips: Path, samples: Path, entailment: EntailmentSettings, job: Job) -> None:
    distil(clips, samples, job.training(), entailment, job.verdicts)
