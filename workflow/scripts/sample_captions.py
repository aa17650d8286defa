"""Sample captions for the training videos, for the distilled classifier to learn from."""

from harness import Job
from vidcap.entailment.labels import save_samples
from vidcap.systems.split import sample_split
from vidcap.systems.stored import SystemFiles

with Job(globals()["snakemake"]) as job:
    system, count = job.settings("system", SystemFiles), job.arguments["count"]
    samples = sample_split(system, job.paths("features"), count, 0, job.device_name)
    save_samples(job.output("samples"), samples)
