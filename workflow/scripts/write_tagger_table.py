"""Write the taggers' precision, recall and F1, beside a baseline's."""

from pathlib import Path

from vidcap.project.script import BySplit, script
from vidcap.entities.evaluate import write_tagger_table


@script
def main(
    scores: dict[str, dict[int, Path]],
    mined: BySplit,
    train_mined: Path,
    vocabulary: Path,
    threshold: float,
    table: Path,
) -> None:
    write_tagger_table(scores, mined, train_mined, vocabulary, threshold, table)
