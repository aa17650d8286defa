"""Copy one split's features from the cache into its own file."""

from harness import Job
from vidcap.features.extract import gather_features
from vidcap.project.shards import check_failures, locate_features, voided_on_error

with Job(globals()["snakemake"]) as job:
    indexes, ids = job.inputs("indexes"), job.arguments["ids"]
    check_failures(indexes, job.arguments["most_bad"])
    with voided_on_error(indexes):
        gather_features(*locate_features(indexes, ids, job.cache), job.output("features"))
