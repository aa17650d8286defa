"""Caption one split with a system of this dataset, or with a bundle from elsewhere."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.bundle.folder import Bundle
from vidcap.config.training import DecodingSettings
from vidcap.systems.split import caption_split
from vidcap.systems.stored import SystemFiles


@script
def main(
    system: SystemFiles | None,
    bundle: Path | None,
    trusted: bool,
    decoding: DecodingSettings | None,
    features: dict[str, Path],
    captions: Path,
    seeds: Path,
    details: Path,
    job: Job,
) -> None:
    if bundle:
        system = Bundle(bundle, trusted).system(decoding)
    assert system is not None
    caption_split(system, features, captions, seeds, details, job.device, job.verdicts)
