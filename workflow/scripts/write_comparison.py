"""Write the page of a blind comparison, and its key."""

from harness import Job
from vidcap.config.datasets import HumanEvaluationSettings
from vidcap.project.shards import sources_from
from vidcap.report.human import write_comparison

with Job(globals()["snakemake"]) as job:
    settings = job.settings("settings", HumanEvaluationSettings)
    write_comparison(
        job.input("a"),
        job.input("b"),
        (job.wildcards["a"], job.wildcards["b"]),
        {source.id: source for source in sources_from(job.arguments["sources"])},
        settings.videos,
        settings.seed,
        job.output("page"),
        job.output("key"),
    )
