"""Store one split of the captions that were made elsewhere, as a system's."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.metrics.captions import save_captions, save_seed_captions
from vidcap.systems.split import save_details


@script
def main(captions: dict[str, str], seeds: Path, details: Path, job: Job) -> None:
    save_details(details, {})
    save_seed_captions(seeds, {})
    save_captions(job.outputs["captions"], captions)
