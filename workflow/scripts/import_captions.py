"""Store one split of the captions that were made elsewhere, as a system's."""

from harness import Job
from vidcap.metrics.captions import save_captions, save_seed_captions
from vidcap.systems.split import save_details

with Job(globals()["snakemake"]) as job:
    save_details(job.output("details"), {})
    save_seed_captions(job.output("seeds"), {})
    save_captions(job.output("captions"), job.arguments["captions"])
