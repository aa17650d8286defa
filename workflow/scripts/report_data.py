"""List the videos that can't be used, and how well the vocabularies fit."""

from collections import Counter
from pathlib import Path

from harness import Job
from vidcap.features.copies import load_copies
from vidcap.project.shards import check_failures, failures
from vidcap.report.data import BadVideo, write_data_report

with Job(globals()["snakemake"]) as job:
    splits, files, missing = (job.arguments[name] for name in ("splits", "files", "missing"))
    indexes = job.inputs("indexes")
    check_failures(indexes, job.arguments["max_bad_videos"] * len(splits) - len(missing))
    bad = [
        BadVideo(id, splits[id], video, "there is no such file") for id, video in missing.items()
    ]
    bad += [BadVideo(id, splits[id], files[id], cause) for id, cause in failures(indexes).items()]
    write_data_report(
        {path.stem: path for path in job.inputs("clips")},
        bad,
        Counter(splits.values()),
        job.arguments["warnings"],
        {label: (Path(file), n) for label, (file, n) in job.arguments["vocabularies"].items()},
        job.output("report"),
        job.output("table"),
        load_copies(job.input("copies")),
        job.arguments["bad_rows"] or (),
    )
