"""Index the training videos and their captions, for consensus decoding."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.config.consensus import ConsensusSettings
from vidcap.systems.neighbours import build_neighbours


@script
def main(clips: Path, features: list[Path], consensus: ConsensusSettings, neighbours: Path) -> None:
    build_neighbours(clips, features, consensus, neighbours)
