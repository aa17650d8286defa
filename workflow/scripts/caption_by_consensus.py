"""Caption one split by consensus: with networks, or as a baseline without."""

from harness import Job
from vidcap.config.rewards import EntailmentSettings
from vidcap.config.training import DecodingSettings
from vidcap.entailment.distilled import open_judge
from vidcap.search.consensus_split import consensus_split

with Job(globals()["snakemake"]) as job:
    nli = job.settings("nli", EntailmentSettings) if job.arguments["nli"] else None
    distilled = job.optional_input("distilled")
    with open_judge(nli, distilled, job.device_name, job.cache / "entailment") as judge:
        consensus_split(
            job.input("neighbours"),
            job.inputs("own_features"),
            job.members() if job.arguments["members"] else [],
            job.settings("decoding", DecodingSettings),
            job.output("captions"),
            job.output("seeds"),
            job.output("details"),
            job.device_name,
            judge,
        )
