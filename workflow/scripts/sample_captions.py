"""Sample captions for the training videos, for the distilled classifier to learn from."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.entailment.labels import save_samples
from vidcap.systems.split import sample_split
from vidcap.systems.stored import SystemFiles


@script
def main(
    system: SystemFiles, features: dict[str, Path], count: int, samples: Path, job: Job
) -> None:
    save_samples(samples, sample_split(system, features, count, 0, job.device))
