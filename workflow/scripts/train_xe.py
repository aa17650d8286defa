"""Train one seed's captioner with cross-entropy."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.config.captioners import Captioner
from vidcap.config.training import XeSettings
from vidcap.training.data import SplitFiles
from vidcap.training.xe import train_xe


@script
def main(
    train_clips: Path,
    train_features: list[Path],
    train_entities: Path | None,
    val_clips: Path,
    val_features: list[Path],
    val_entities: Path | None,
    vocabulary: Path | None,
    captioner: Captioner,
    start: Path | None,
    xe: XeSettings,
    gpus: int,
    job: Job,
) -> None:
    train = SplitFiles(train_clips, train_features, train_entities)
    val = SplitFiles(val_clips, val_features, val_entities)
    train_xe(train, val, vocabulary, captioner, xe, job.training(gpus), start)
