"""Write the taggers' precision, recall and F1, beside a baseline's."""

from pathlib import Path

from harness import Job
from vidcap.entities.evaluate import write_tagger_table

with Job(globals()["snakemake"]) as job:
    write_tagger_table(
        {
            split: {int(seed): Path(file) for seed, file in files.items()}
            for split, files in job.arguments["scores"].items()
        },
        {path.stem: path for path in job.inputs("mined")},
        job.input("train_mined"),
        job.input("vocabulary"),
        job.arguments["threshold"],
        job.output("table"),
    )
