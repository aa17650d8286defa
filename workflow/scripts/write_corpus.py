"""Store one split's clips and captions."""

import logging

from harness import Job
from vidcap.corpus.clips import Clip, save_clips

with Job(globals()["snakemake"]) as job:
    if job.wildcards["split"] == "val":  # Every table needs this split, so they show once.
        for warning in job.arguments["warnings"]:
            logging.warning("Warning: %s", warning)
    save_clips(job.output("clips"), [Clip(**clip) for clip in job.arguments["clips"]])
