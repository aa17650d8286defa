"""List the videos that can't be used, and how well the vocabularies fit."""

from collections import Counter
from pathlib import Path

from vidcap.project.script import BySplit, script
from vidcap.features.copies import Copy, load_copies
from vidcap.project.shards import check_failures, failures
from vidcap.report.data import BadVideo, write_data_report


@script
def main(
    clips: BySplit,
    indexes: list[Path],
    copies: Path,
    same_files: list[Copy] | None,
    splits: dict[str, str],
    files: dict[str, Path],
    missing: dict[str, str],
    warned: list[str],
    bad_rows: list[str] | None,
    vocabularies: dict[str, tuple[Path, int]],
    max_bad_videos: float,
    report: Path,
    table: Path,
) -> None:
    check_failures(indexes, max_bad_videos * len(splits) - len(missing))
    bad = [BadVideo(id, splits[id], name, "there is no such file") for id, name in missing.items()]
    bad += [BadVideo(id, splits[id], files[id], cause) for id, cause in failures(indexes).items()]
    counts, near = Counter(splits.values()), [*(same_files or ()), *load_copies(copies)]
    write_data_report(clips, bad, counts, warned, vocabularies, report, table, near, bad_rows or ())
