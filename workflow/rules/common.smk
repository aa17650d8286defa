# A job is its rule, which says what it reads and writes, and the function in its script. Both
# `planned`, for files, and `job`, for params, take functions of the dataset's Plan and the wildcards.

import shutil

from vidcap.config.schema import NAME
from vidcap.project import captions, corpus, features, library, reports, scores, systems, training
from vidcap.project.adapter import Adapter, end_lost_slurm_jobs
from vidcap.project.jobs import DATASET, Jobs, network_threads, usable_cores, usable_gpus
from vidcap.project.params import by_content, digested, in_order, only, untracked, without
from vidcap.project.project import Project, plain_errors
from vidcap.project.systems import weights_in
from vidcap.project.transfer import borrowed, captioners_of

ENVIRONMENT = "../../envs/vidcap.yaml"

adapter = Adapter(workflow)
with plain_errors():
    project = Project(config, may_download=not adapter.is_dry_run)

jobs = Jobs(project, adapter)
planned, job, needs = jobs.planned, jobs.job, jobs.needs

adapter.limit(usable_cores(), lambda: usable_gpus(project.config.device))
# People's work lies in, or rests on, these rules' outputs. Their scripts keep it.
adapter.spare("write_bundle", "write_comparison")
end_lost_slurm_jobs()


wildcard_constraints:
    dataset=DATASET,
    features=NAME,
    system=r"[\w+.-]+",
    model=r"[\w+.-]+",
    seed=r"\d+",
    split="train|val|test|unlabelled",
    shard=r"[a-z]+-\d+",
