"""Count the raters' answers to a blind comparison."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.report.tally import tally


@script
def main(answers: list[Path], job: Job) -> None:
    tally(job.outputs["tally"].with_name("key.json"), answers, job.outputs["tally"])
