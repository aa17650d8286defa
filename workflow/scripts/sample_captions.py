"""Sample captions for the training videos, for the distilled classifier to learn from."""

from harness import Job
from vidcap.entailment.labels import save_samples
from vidcap.search.split import sample_split

with Job(globals()["snakemake"]) as job:
    samples = sample_split(job.members()[0], job.arguments["count"], 0, job.device)
    save_samples(job.output("samples"), samples)
