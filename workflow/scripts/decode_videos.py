"""Decode a shard's videos into the cache."""

from harness import Job
from vidcap.files.digests import digest
from vidcap.video.store import decode_videos
from wiring.receipts import Receipt, lacking_features, sources_from

with Job(globals()["snakemake"]) as job:
    sources, fps = sources_from(job.arguments["sources"]), job.arguments["fps"]
    store = f"frames/{digest([job.stamp['code'], fps])}"
    if discard := job.arguments["discard"]:
        store, sources = discard["frames"], lacking_features(sources, job.cache, discard["for"])
    failed = decode_videos(sources, job.cache / store, fps)
    Receipt.of(store, sources, failed).save(job.output("receipt"))
