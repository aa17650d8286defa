"""Score the systems' captions, and those of each of their seeds."""

from pathlib import Path

from harness import Job
from vidcap.config.rewards import EntailmentSettings
from vidcap.metrics.split import score_split

with Job(globals()["snakemake"]) as job:
    captions, seeds = (
        {row: [Path(file) for file in job.arguments[kind][row]] for row in job.arguments["rows"]}
        for kind in ("captions", "seeds")
    )
    score_split(
        job.inputs("clips"),
        captions,
        seeds,
        job.output("scores"),
        job.settings("entailment", EntailmentSettings),
        job.device_name,
        job.cache / "entailment",
        grounding=job.grounding(),
    )
