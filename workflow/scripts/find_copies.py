"""List the held-out videos that are copies of training videos."""

from harness import Job
from vidcap.features.copies import find_copies, save_copies

with Job(globals()["snakemake"]) as job:
    features = {path.stem: path for path in job.inputs("features")}
    save_copies(job.output("copies"), find_copies(job.arguments["keys"], features))
