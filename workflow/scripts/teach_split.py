"""Have the teacher caption a split's uncaptioned clips. They are cached by content."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.captioning.library import whole_records
from vidcap.captioning.names import Untuned
from vidcap.captioning.pipeline import Task
from vidcap.captioning.records import Request, supported_text
from vidcap.metrics.captions import save_captions
from vidcap.project.library import caption_into_cache
from vidcap.video.source import Source


@script
def main(model: Untuned, sources: list[Source], most_bad: float, captions: Path, job: Job) -> None:
    store, outcome = caption_into_cache(Task(model, Request(), job.device), sources, {}, job)
    found = whole_records(job.cache / store, outcome, most_bad)
    save_captions(captions, {id: supported_text(each) for id, each in found.items()})
