"""Caption one split with a system of this dataset, or with a bundle from elsewhere."""

from pathlib import Path

from harness import Job
from vidcap.bundle.folder import Bundle
from vidcap.config.training import DecodingSettings
from vidcap.systems.split import caption_split
from vidcap.systems.stored import SystemFiles

with Job(globals()["snakemake"]) as job:
    if bundle := job.arguments.get("bundle"):
        decoding = job.arguments["decoding"] and job.settings("decoding", DecodingSettings)
        system = Bundle(Path(bundle), job.arguments["trusted"]).system(decoding)
    else:
        system = job.settings("system", SystemFiles)
    caption_split(
        system,
        job.paths("features"),
        job.output("captions"),
        job.output("seeds"),
        job.output("details"),
        job.device_name,
        job.cache / "entailment",
    )
