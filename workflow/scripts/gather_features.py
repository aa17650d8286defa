"""Copy one split's features from the cache into its own file."""

from harness import Job
from vidcap.features.extract import gather_features
from wiring.receipts import check_failures, locate_features, voided_on_error

with Job(globals()["snakemake"]) as job:
    receipts, ids = job.inputs("receipts"), job.arguments["ids"]
    check_failures(receipts, job.arguments["most_bad"])
    with voided_on_error(receipts):
        gather_features(*locate_features(receipts, ids, job.cache), job.output("features"))
