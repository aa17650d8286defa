"""Train one seed's tagger."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.entities import TaggerSettings
from vidcap.entities.training import train_tagger


@script
def main(
    train_features: list[Path],
    val_features: list[Path],
    train_mined: Path,
    val_mined: Path,
    vocabulary: Path,
    tagger: TaggerSettings,
    job: Job,
) -> None:
    train_tagger(
        train_features, val_features, train_mined, val_mined, vocabulary, tagger, job.training()
    )
