"""Caption one split by beam search over an ensemble."""

from harness import Job
from vidcap.config.training import DecodingSettings
from vidcap.search.split import caption_split

with Job(globals()["snakemake"]) as job:
    caption_split(
        job.members(),
        job.settings("decoding", DecodingSettings),
        job.output("captions"),
        job.output("seeds"),
        job.output("details"),
        job.device,
    )
