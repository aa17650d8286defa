"""Caption one split with a system that was trained elsewhere."""

from pathlib import Path

from harness import Job
from vidcap.bundle.split import caption_with_bundle
from vidcap.config.training import DecodingSettings

with Job(globals()["snakemake"]) as job:
    caption_with_bundle(
        Path(job.arguments["bundle"]),
        dict(zip(job.arguments["features"], job.inputs("features"), strict=True)),
        job.output("captions"),
        job.output("seeds"),
        job.output("details"),
        job.device,
        job.arguments["trusted"],
        job.settings("decoding", DecodingSettings) if job.arguments["decoding"] else None,
    )
