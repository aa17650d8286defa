"""Score one split's videos with a tagger."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.entities.tagger import tag_split
from vidcap.files.devices import choose_device


@script
def main(weights: Path, features: list[Path], scores: Path, job: Job) -> None:
    tag_split(weights.parent, features, scores, choose_device(job.device))
