"""Caption a shard's videos into the cache."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.captioning.library import caption_sources
from vidcap.captioning.pipeline import Task
from vidcap.captioning.pretrained import Pretrained
from vidcap.captioning.records import Request
from vidcap.captioning.trained import Trained
from vidcap.config.training import DecodingSettings
from vidcap.files.digests import ContentDigests, digest
from vidcap.project.shards import DIGESTS, ShardIndex
from vidcap.video.source import Source


@script
def main(
    model: Pretrained | None,
    bundle: Path | None,
    trusted: bool,
    decoding: DecodingSettings | None,
    request: Request,
    sources: list[Source],
    index: Path,
    job: Job,
) -> None:
    loader = Trained(bundle.expanduser(), trusted) if bundle else model
    assert loader is not None
    task, digests = Task(loader, request, job.device, decoding), ContentDigests(DIGESTS)
    store = f"library/{digest([job.stamp['code'], task.identity(digests)])}"
    outcome = caption_sources(sources, job.cache / store, task.run_unedited, digests, {})
    ShardIndex(store, outcome.keys, outcome.failed).save(index)
