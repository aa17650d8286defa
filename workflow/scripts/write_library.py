"""Gather a library's records from the cache, as a table and a page."""

import logging
from itertools import chain
from pathlib import Path

from vidcap.project.script import Job, script
from vidcap.captioning.library import stored_records
from vidcap.captioning.records import Request, edited
from vidcap.project.library import save_seen
from vidcap.project.shards import failures, locate_features, voided_on_error
from vidcap.report.library import write_library


@script
def main(
    dataset: str,
    system: str,
    indexes: list[Path],
    paths: list[tuple[str, str]],
    request: Request | None,
    unseen: dict[str, str],
    table: Path,
    page: Path,
    thumbnails: Path,
    job: Job,
) -> None:
    keys, stores = locate_features(indexes, dict(paths), job.cache)
    records = stored_records(dict(paths), keys, stores, failures(indexes))
    for why in unseen.values():
        logging.getLogger("vidcap").warning("%s Any videos that it had keep their rows.", why)
    places = stored_records({place: place for place in unseen}, {}, {}, unseen)
    rows = chain(edited(records, request or Request()), places)
    with voided_on_error(indexes):
        write_library(rows, dataset, system, table, page, thumbnails)
    save_seen(table, dict(paths), keys)
