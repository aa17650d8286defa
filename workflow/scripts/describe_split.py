"""Caption one split with an untuned model. Its captions are cached by content, as a library's."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.captioning.library import whole_records
from vidcap.captioning.names import Untuned
from vidcap.captioning.pipeline import Task
from vidcap.captioning.records import Request
from vidcap.metrics.captions import save_captions, save_seed_captions
from vidcap.project.library import caption_into_cache
from vidcap.systems.split import save_details
from vidcap.video.source import Source


@script
def main(
    model: Untuned,
    sources: list[Source],
    summary: bool,
    most_bad: float,
    captions: Path,
    seeds: Path,
    details: Path,
    job: Job,
) -> None:
    task = Task(model, Request(summary=summary), job.device)
    store, outcome = caption_into_cache(task, sources, {}, job)
    found = whole_records(job.cache / store, outcome, most_bad)
    save_details(details, {})
    save_seed_captions(seeds, {})
    save_captions(captions, {id: each["caption"] or "" for id, each in found.items()})
