"""Extract a shard's features into the cache."""

import shutil

from harness import Job
from vidcap.config.features import FeatureSettings
from vidcap.features.extract import extract_features, store_name
from vidcap.files.packs import stored_keys
from vidcap.project.shards import ShardIndex, lacking_features, stored_sources
from vidcap.video.store import decode_videos

with Job(globals()["snakemake"]) as job:
    settings, discard = job.settings("features", FeatureSettings), job.arguments["discard"]
    store = f"{job.arguments['store']}/{store_name(settings, job.device_name)}"
    sources = stored_sources(job.arguments["sources"])
    decoded = ShardIndex.load(job.input("frames")) if job.inputs("frames") else None
    failed = dict(decoded.failed) if decoded else {}
    frames = job.cache / decoded.store if decoded else None

    stored = stored_keys(job.cache / store)
    todo = [source for source in sources if source.id not in failed and source.key not in stored]
    if frames and discard and job.arguments["store"] not in discard["for"]:
        frames = None  # They were not decoded for us, and may go at any moment.
    if frames and not stored_keys(frames).issuperset(source.key for source in todo):
        if discard:
            frames = None  # The videos themselves give the same features.
        else:
            failed |= decode_videos(todo, frames, settings.fps)

    good = [source for source in sources if source.id not in failed]
    failed |= extract_features(good, frames, job.cache / store, settings, job.device_name)
    ShardIndex.of(store, sources, failed).save(job.output("index"))

    done = [source for source in sources if source.id not in failed]
    if discard and not lacking_features(done, job.cache, discard["for"]):
        shutil.rmtree(job.cache / discard["frames"], ignore_errors=True)  # Others may be at it.
