"""All that reaches into Snakemake where it has no public means. pyproject.toml caps its version.

tests/workflow/test_adapter.py shows each of these at work, on a workflow of its own.
"""

import json
import logging
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any

PENDING = "VIDCAP_PENDING"  # Names a file, in which a dry run lists its jobs as JSON lines.


@dataclass(frozen=True)
class PendingJob:
    rule: str
    stage: str  # The name of its rule's file.
    wildcards: dict[str, str]
    outputs: list[str]
    threads: int
    reasons: list[str]  # None if it has not run yet, or only follows another job.
    is_trivial: bool = False  # Its rule is a `localrule`.

    @property
    def label(self) -> str:
        parts = (f"seed {v}" if k == "seed" else v for k, v in self.wildcards.items() if v)
        return " ".join([self.rule, *(part.rstrip("/") for part in parts)])


class Adapter:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._reasons: dict[str, list[str]] = {}  # By output, for the jobs that we decide on.
        self.is_dry_run = bool(workflow.output_settings.dryrun)
        self.is_main = bool(workflow.is_main_process)  # As against one job, on a cluster's node.
        if path := os.environ.pop(PENDING, None):
            logging.getLogger("snakemake.logging").addHandler(_JobList(path, self))

    def decide(self, outputs: list[str], reasons: Callable[[], list[str]]) -> None:
        """Rerun a job if there are reasons, and never for Snakemake's record of params or inputs.

        Call it from a function in the params of a rule that has `conda`: those are evaluated
        just before Snakemake settles what to run.
        """
        if not self.is_main or outputs[0] in self._reasons:
            return
        if not self._reasons:
            self._mute("params_changed", False)
            self._mute("input_changed", ())
        self._reasons[outputs[0]] = found = reasons()
        if found:
            self._workflow.dag.forcefiles.update(outputs)

    def script_of(self, param: object) -> str:
        """The name of the script whose rule has this among its params."""
        rule = next(rule for rule in self._workflow.rules if param in rule.params)
        return PurePath(rule.script).stem

    def limit(self, cores: int, gpus: Callable[[], int]) -> None:
        """Run no more at once on this machine than it has room for. `--resources gpu=N` holds."""
        workflow, prepare_dag = self._workflow, self._workflow._prepare_dag

        # While the Snakefile is read, the executor and most options are not yet known.
        def register_first(*arguments: Any, **keywords: Any) -> None:
            if workflow.local_exec and workflow._cores:
                workflow.register_resource("_cores", min(workflow.cores, cores))
                if "gpu" not in workflow.global_resources and (count := gpus()):
                    workflow.register_resource("gpu", count)
            prepare_dag(*arguments, **keywords)

        if self.is_main:
            workflow._prepare_dag = register_first

    def spare(self, *rules: str) -> None:
        """Delete no output of these rules, before a job or after a failed one.

        Snakemake's `update()` would do, but after a kill its own backup stops every later run.
        """
        jobs: Any = sys.modules["snakemake.jobs"].Job

        def sparing(delete: Any) -> object:
            async def others_only(job: Any, *arguments: object, **keywords: object) -> None:
                if job.rule.name not in rules:
                    await delete(job, *arguments, **keywords)

            return others_only

        jobs.remove_existing_output = sparing(jobs.remove_existing_output)
        jobs.cleanup = sparing(jobs.cleanup)

    def pending(self) -> dict[int, PendingJob]:
        """The jobs that are to run, by id, the earliest rules' first."""
        dag, rules = self._workflow.dag, [rule.name for rule in self._workflow.rules]
        jobs = [job for job in dag.needrun_jobs() if job.output]
        return {
            dag.jobid(job): PendingJob(
                job.rule.name,
                PurePath(str(job.rule.snakefile)).stem,
                dict(job.wildcards_dict),
                list(map(str, job.output)),
                job.threads,
                self._reasons.get(job.output[0], []),
                job.rule.name in self._workflow._localrules,
            )
            for job in sorted(jobs, key=lambda job: (rules.index(job.rule.name), job.output[0]))
        }

    @property
    def is_local(self) -> bool:
        """False if the jobs go to a cluster."""
        return bool(self._workflow.local_exec)

    @property
    def local_cores(self) -> int | None:
        return int(self._workflow.cores) if self.is_local else None

    def default_resource(self, name: str) -> str | None:
        resource = (self._workflow.resource_settings.default_resources or {}).get(name)
        return str(resource.raw).strip("'\"") if resource is not None and resource.raw else None

    def _mute(self, trigger: str, unchanged: object) -> None:
        persistence = self._workflow.persistence
        changed = getattr(persistence, trigger)

        def others_only(job: Any, file: object = None) -> object:
            is_ours = job.output and job.output[0] in self._reasons
            return unchanged if is_ours else changed(job, file)

        setattr(persistence, trigger, others_only)


class _JobList(logging.Handler):
    def __init__(self, path: str, adapter: Adapter) -> None:
        super().__init__()
        self._path, self._adapter = path, adapter

    def emit(self, record: Any) -> None:
        if getattr(record, "event", None) == "run_info" and (jobs := self._adapter.pending()):
            with open(self._path, "w") as file:
                file.writelines(f"{json.dumps(asdict(job))}\n" for job in jobs.values())


def end_lost_slurm_jobs() -> None:
    """The SLURM plugin waits for ever for a job that squeue shows as preempted, or not at all."""
    plugin: Any = sys.modules.get("snakemake_executor_plugin_slurm")
    if plugin is None or hasattr(plugin, "lost_jobs"):
        return
    check, query = plugin.Executor.check_active_jobs, plugin.query_job_status
    plugin.lost_jobs = lost = LostJobs()

    def check_active_jobs(executor: Any, jobs: list[Any]) -> object:
        lost.active = [job.external_jobid for job in jobs]
        return check(executor, jobs)

    async def query_job_status(command: str, logger: Any) -> tuple[Any, Any]:
        states, seconds = await query(command, logger)
        is_answer = states is not None and command.startswith("squeue")
        return lost.ended(states) if is_answer else states, seconds

    plugin.Executor.check_active_jobs, plugin.query_job_status = check_active_jobs, query_job_status
    # With a short MinJobAge it would turn to sacct, which never answers without accounting.
    plugin.get_min_job_age = lambda: math.inf


class LostJobs:
    def __init__(self) -> None:
        self.active: Iterable[str] = ()
        self._polls: Counter[str] = Counter()

    def ended(self, states: dict[str, str]) -> dict[str, str]:
        """A job that is lost at two polls running has ended. One that is requeued is not lost."""
        arrays = {id.partition("_")[0] for id in states if "[" in id}  # Their tasks are pending.
        lost = [
            id
            for id in self.active
            if states.get(id, "PREEMPTED") == "PREEMPTED" and id.partition("_")[0] not in arrays
        ]
        self._polls = Counter({id: self._polls[id] + 1 for id in lost})
        # A job that is UNKNOWN is judged by whether its outputs appear.
        ended = [id for id in lost if self._polls[id] > 1]
        return states | {id: "FAILED" if id in states else "UNKNOWN" for id in ended}
