"""Extract a shard's features into the cache."""

import shutil
from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.features import FeatureSettings
from vidcap.features.extract import extract_features
from vidcap.files.packs import stored_keys
from vidcap.project.precision import PrecisionPin
from vidcap.project.shards import ShardIndex, lacking_features, stored_sources
from vidcap.video.source import Source
from vidcap.video.store import decode_videos


@script
def main(
    sources: list[Source],
    decoded: Path | None,
    features: FeatureSettings,
    folder: str,
    pin: PrecisionPin | None,
    passing: tuple[str, list[str]] | None,
    index: Path,
    job: Job,
) -> None:
    # What the settings leave open and the features depend on: the weights, and the precision.
    store, device = (
        f"{folder}/{getattr(features.backbone, 'revision', None) or 'local'}",
        job.device,
    )
    if pin:
        precision, device = pin.settle(features, device)
        store, features = f"{store}-{precision}", features.at(precision)
    sources = stored_sources(sources)
    shard = ShardIndex.load(decoded) if decoded else None
    frames, failed = (job.cache / shard.store, dict(shard.failed)) if shard else (None, {})

    stored = stored_keys(job.cache / store)
    todo = [source for source in sources if source.id not in failed and source.key not in stored]
    if passing and folder not in passing[1]:
        frames = None  # They were not decoded for us, and may go at any moment.
    if frames and not stored_keys(frames).issuperset(source.key for source in todo):
        if passing:
            frames = None  # The videos themselves give the same features.
        else:
            failed |= decode_videos(todo, frames, features.fps)

    good = [source for source in sources if source.id not in failed]
    failed |= extract_features(good, frames, job.cache / store, features, device)
    ShardIndex.of(store, sources, failed).save(index)

    done = [source for source in sources if source.id not in failed]
    if passing and not lacking_features(done, job.cache, passing[1]):
        shutil.rmtree(job.cache / passing[0], ignore_errors=True)  # Others may be at it.
