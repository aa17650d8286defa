"""Copy one split's features from the cache into its own file."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.features.extract import gather_features
from vidcap.project.shards import check_failures, locate_features, voided_on_error


@script
def main(indexes: list[Path], ids: list[str], most_bad: float, collected: Path, job: Job) -> None:
    check_failures(indexes, most_bad)
    with voided_on_error(indexes):
        gather_features(*locate_features(indexes, ids, job.cache), collected)
