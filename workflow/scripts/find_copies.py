"""List the held-out videos that are copies of training videos."""

from pathlib import Path

from vidcap.project.script import BySplit, script
from vidcap.features.copies import find_copies, save_copies


@script
def main(features: BySplit, copies: Path) -> None:
    save_copies(copies, list(find_copies(features)))
