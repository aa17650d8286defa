"""Score each training video with a tagger that never saw it."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.entities import TaggerSettings
from vidcap.entities.out_of_fold import tag_out_of_fold


@script
def main(
    train_features: list[Path],
    val_features: list[Path],
    train_mined: Path,
    val_mined: Path,
    vocabulary: Path,
    tagger: TaggerSettings,
    scores: Path,
    job: Job,
) -> None:
    data = train_features, val_features, train_mined, val_mined, vocabulary
    tag_out_of_fold(*data, tagger, job.training(), scores)
