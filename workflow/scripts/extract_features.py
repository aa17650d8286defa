"""Extract a shard's features into the cache."""

from harness import Job
from vidcap.config.features import FeatureSettings
from vidcap.features.extract import extract_features
from vidcap.files.atomic import remove
from vidcap.video.store import decode_videos
from wiring.receipts import Receipt, lacking_features, sources_from

with Job(globals()["snakemake"]) as job:
    settings = job.settings("features", FeatureSettings)
    store = f"{job.arguments['store']}/{getattr(settings.backbone, 'revision', None) or 'local'}"
    sources = sources_from(job.arguments["sources"])
    decoded = Receipt.load(job.input("frames")) if job.inputs("frames") else None
    failed = dict(decoded.failed) if decoded else {}
    good = [source for source in sources if source.id not in failed]
    frames = job.cache / decoded.store if decoded else None
    if frames:  # Does nothing, unless the frames have left the cache since they were decoded.
        todo = lacking_features(good, job.cache, [job.arguments["store"]])
        decode_videos(todo, frames, settings.fps)
    failed |= extract_features(good, frames, job.cache / store, settings, job.device_name)
    Receipt.of(store, sources, failed).save(job.output("receipt"), job.cache)

    discard = job.arguments["discard"]
    if discard and not lacking_features(good, job.cache, discard["for"]):
        remove(job.cache / discard["frames"])
