"""Gather a library's records from the cache, as a table and a page."""

from harness import Job
from vidcap.captioning.library import stored_records
from vidcap.captioning.records import Request, edited
from vidcap.project.shards import failures, locate_features, voided_on_error
from vidcap.report.library import write_library

with Job(globals()["snakemake"]) as job:
    indexes, paths = job.inputs("indexes"), dict(job.arguments["paths"])
    keys, stores = locate_features(indexes, paths, job.cache)
    records = stored_records(paths, keys, stores, failures(indexes))
    with voided_on_error(indexes):
        write_library(
            edited(records, Request(**job.arguments["request"])),
            job.wildcards["dataset"],
            job.wildcards["system"],
            job.output("table"),
            job.output("page"),
            job.output("thumbnails"),
        )
