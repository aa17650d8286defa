"""Write a dataset's report as one page."""

from pathlib import Path

from harness import Job
from vidcap.project.shards import sources_from
from vidcap.report.gallery import GalleryInputs
from vidcap.report.html import ReportInputs, write_report

with Job(globals()["snakemake"]) as job:
    rows = job.arguments["rows"]
    gallery = GalleryInputs(
        split=job.arguments["split"],
        clips=job.input("clips"),
        captions=dict(zip(rows, job.inputs("captions"), strict=True)),
        details=dict(zip(rows, job.inputs("details"), strict=True)),
        entities=job.optional_input("entities"),
        videos={source.id: source for source in sources_from(job.arguments["sources"])},
    )
    inputs = ReportInputs(
        dataset=job.wildcards["dataset"],
        scores={path.stem: path for path in job.inputs("scores")},
        data=job.input("data"),
        histories={
            row: {label: Path(file) for label, file in seeds}
            for row, seeds in job.arguments["histories"]
        },
        gallery=gallery,
        outside=job.arguments["outside"] or (),
    )
    write_report(inputs, job.output("page"))
