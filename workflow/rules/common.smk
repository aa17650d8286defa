from vidcap.config.schema import NAME
from vidcap.corpus.clips import clip_rows
from wiring import bundles, captions, features, reports, scores, training
from wiring.jobs import Jobs, network_threads
from wiring.machine import usable_cores
from wiring.project import Project, plain_errors
from wiring.stamps import digested, only, untracked, without

ENVIRONMENT = "../../envs/vidcap.yaml"

with plain_errors():
    project = Project(config, may_download=not workflow.output_settings.dryrun)

jobs = Jobs(project, workflow)
planned, job, needs = jobs.planned, jobs.job, jobs.needs

# Snakemake believes `--cores 8` on a machine that has two, and the jobs then fight over them.
if workflow.local_exec and workflow.is_main_process and workflow._cores:
    workflow.register_resource("_cores", min(workflow.cores, usable_cores()))


wildcard_constraints:
    dataset=rf"{NAME}(/fold\d+)?",
    features=NAME,
    system=r"[\w+.-]+",
    model=r"[\w+.-]+",
    seed=r"\d+",
    split="train|val|test|unlabelled",
    shard=r"[a-z]+-\d+",
