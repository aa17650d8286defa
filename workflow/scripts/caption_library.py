"""Caption a shard's videos into the cache."""

from pathlib import Path

from harness import Job
from vidcap.bundle.library import caption_sources
from vidcap.bundle.pretrained import Pretrained
from vidcap.bundle.records import Request
from vidcap.bundle.task import Task
from vidcap.config.training import DecodingSettings
from vidcap.files.digests import ContentDigests, digest
from vidcap.project.shards import DIGESTS, ShardIndex, stored_sources

with Job(globals()["snakemake"]) as job:
    given = job.arguments
    model = job.settings("model", Pretrained) if "model" in given else Path(given["bundle"])
    decoding = job.settings("decoding", DecodingSettings) if given.get("decoding") else None
    task = Task(
        model, Request(**given["request"]), job.device_name, given.get("trusted", False), decoding
    )
    store = f"library/{digest([job.stamp['code'], task.identity(ContentDigests(DIGESTS))])}"
    sources = stored_sources(given["sources"])
    failed = caption_sources(sources, job.cache / store, task.run)
    ShardIndex.of(store, sources, failed).save(job.output("index"))
