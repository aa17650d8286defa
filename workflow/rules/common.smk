from vidcap.config.schema import NAME
from vidcap.project import captions, corpus, features, library, reports, scores, systems, training
from vidcap.project.adapter import Adapter, end_lost_slurm_jobs
from vidcap.project.jobs import DATASET, Jobs, network_threads, usable_cores, usable_gpus
from vidcap.project.project import Project, plain_errors
from vidcap.project.stamps import in_order, only, untracked, without

ENVIRONMENT = "../../envs/vidcap.yaml"

adapter = Adapter(workflow)
with plain_errors():
    project = Project(config, may_download=not adapter.is_dry_run)

jobs = Jobs(project, adapter)
planned, job, needs = jobs.planned, jobs.job, jobs.needs

adapter.limit(usable_cores(), lambda: usable_gpus(project.config.device))
adapter.share_name("train_captioner", "train_captioner_rl")
adapter.share_name("collect_features", "import_features")
end_lost_slurm_jobs()


wildcard_constraints:
    dataset=DATASET,
    features=NAME,
    system=r"[\w+.-]+",
    model=r"[\w+.-]+",
    seed=r"\d+",
    split="train|val|test|unlabelled",
    shard=r"[a-z]+-\d+",
