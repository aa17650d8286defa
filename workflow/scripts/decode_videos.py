"""Decode a shard's videos into the cache."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.files.digests import digest
from vidcap.project.shards import ShardIndex, lacking_features, stored_sources
from vidcap.video.source import Source
from vidcap.video.store import decode_videos


@script
def main(
    sources: list[Source], fps: float, passing: tuple[str, list[str]] | None, index: Path, job: Job
) -> None:
    store, sources = f"frames/{digest([job.stamp['code'], fps])}", stored_sources(sources)
    if passing:
        store, users = passing
        sources = lacking_features(sources, job.cache, users)
    failed = decode_videos(sources, job.cache / store, fps)
    ShardIndex.of(store, sources, failed).save(index)
