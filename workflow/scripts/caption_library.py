"""Caption a shard's videos into the cache."""

from pathlib import Path

from harness import Job
from vidcap.captioning.library import caption_sources
from vidcap.captioning.pipeline import Task
from vidcap.captioning.pretrained import Pretrained
from vidcap.captioning.records import Request
from vidcap.captioning.trained import Trained
from vidcap.config.training import DecodingSettings
from vidcap.files.digests import ContentDigests, digest
from vidcap.project.shards import DIGESTS, ShardIndex, sources_from

with Job(globals()["snakemake"]) as job:
    given = job.arguments
    if "model" in given:
        loader = job.settings("model", Pretrained)
    else:
        loader = Trained(Path(given["bundle"]).expanduser(), given["trusted"])
    decoding = job.settings("decoding", DecodingSettings) if given.get("decoding") else None
    task = Task(loader, Request(**given["request"]), job.device_name, decoding)
    digests = ContentDigests(DIGESTS)
    store = f"library/{digest([job.stamp['code'], task.identity(digests)])}"
    sources = sources_from(given["sources"])
    outcome = caption_sources(sources, job.cache / store, task.run_unedited, digests, {})
    ShardIndex(store, outcome.keys, outcome.failed).save(job.output("index"))
