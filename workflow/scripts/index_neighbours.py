"""Index the training videos and their captions, for consensus decoding."""

from harness import Job
from vidcap.config.consensus import ConsensusSettings
from vidcap.systems.neighbours import build_neighbours

with Job(globals()["snakemake"]) as job:
    settings = job.settings("consensus", ConsensusSettings)
    build_neighbours(job.input("clips"), job.inputs("features"), settings, job.output("neighbours"))
