"""Decode a shard's videos into the cache."""

from harness import Job
from vidcap.files.digests import digest
from vidcap.project.shards import ShardIndex, lacking_features, stored_sources
from vidcap.video.store import decode_videos

with Job(globals()["snakemake"]) as job:
    sources, fps = stored_sources(job.arguments["sources"]), job.arguments["fps"]
    store = f"frames/{digest([job.stamp['code'], fps])}"
    if discard := job.arguments["discard"]:
        store, sources = discard["frames"], lacking_features(sources, job.cache, discard["for"])
    failed = decode_videos(sources, job.cache / store, fps)
    ShardIndex.of(store, sources, failed).save(job.output("index"))
