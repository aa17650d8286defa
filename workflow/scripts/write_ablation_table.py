"""Write the ablation table, from cross-validation."""

from pathlib import Path

from harness import Job
from vidcap.report.ablation import Fold, write_ablation

with Job(globals()["snakemake"]) as job:
    folds = {
        row: [Fold(Path(train), Path(held_out)) for train, held_out in pairs]
        for row, pairs in job.arguments["folds"].items()
    }
    write_ablation(job.input("scores"), folds, job.output("table"), job.output("significance"))
