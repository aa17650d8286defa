"""Gather a library's records from the cache, as a table and a page."""

from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.captioning.library import stored_records
from vidcap.captioning.records import Request, edited
from vidcap.project.shards import failures, locate_features, voided_on_error
from vidcap.report.library import write_library


@script
def main(
    dataset: str,
    system: str,
    indexes: list[Path],
    paths: list[tuple[str, str]],
    request: Request,
    table: Path,
    page: Path,
    thumbnails: Path,
    job: Job,
) -> None:
    keys, stores = locate_features(indexes, dict(paths), job.cache)
    records = stored_records(dict(paths), keys, stores, failures(indexes))
    with voided_on_error(indexes):
        write_library(edited(records, request), dataset, system, table, page, thumbnails)
