"""Caption a shard's videos into the cache."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.captioning.names import Untuned
from vidcap.captioning.pipeline import Task
from vidcap.captioning.records import Request
from vidcap.captioning.trained import Trained
from vidcap.config.training import DecodingSettings
from vidcap.project.library import caption_into_cache
from vidcap.project.shards import ShardIndex
from vidcap.video.source import Source


@script
def main(
    model: Untuned | None,
    bundle: Path | None,
    trusted: bool,
    decoding: DecodingSettings | None,
    request: Request,
    sources: list[Source],
    known: dict[str, str],
    index: Path,
    job: Job,
) -> None:
    loader = Trained(bundle.expanduser(), trusted) if bundle else model
    assert loader is not None
    task = Task(loader, request, job.device, decoding)
    store, outcome = caption_into_cache(task, sources, known, job)
    if outcome.unfinished:
        job.unfinished = f"{outcome.unfinished[0]} had an error that may have passed"
    ShardIndex(store, outcome.keys, outcome.failed).save(index)
