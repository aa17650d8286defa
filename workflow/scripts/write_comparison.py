"""Write the page of a blind comparison, and its key."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.datasets import HumanEvaluationSettings
from vidcap.report.human import write_comparison
from vidcap.video.source import Source


@script
def main(
    a: Path,
    b: Path,
    sources: list[Source],
    settings: HumanEvaluationSettings,
    page: Path,
    key: Path,
    job: Job,
) -> None:
    names, videos = (job.wildcards["a"], job.wildcards["b"]), {each.id: each for each in sources}
    write_comparison(a, b, names, videos, settings.videos, settings.seed, page, key)
