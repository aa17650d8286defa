"""The three helpers with which rules are written."""

import json
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from snakemake.io import IOFile

from wiring.plan import Plan
from wiring.project import Project, plain_errors
from wiring.records import Record, makers
from wiring.stamps import Arguments, plain

T = TypeVar("T")
Wildcards = Any  # Snakemake's object, with an attribute for each wildcard.


class Jobs:
    def __init__(self, project: Project, workflow: Any) -> None:
        self.project, self.workflow = project, workflow

    def planned(self, function: Callable[[Plan, Wildcards], T]) -> Callable[[Wildcards], T]:
        """An input function that also gets the plan of the job's dataset."""

        def call(wildcards: Wildcards) -> T:
            with plain_errors():
                name = wildcards.get("dataset")
                return function(self.project.plan(name) if name else None, wildcards)  # type: ignore[arg-type]

        return call

    def job(
        self,
        script: str | Callable[[Plan, Wildcards], str],
        arguments: Callable[[Plan, Wildcards], Arguments] = lambda plan, w: {},
    ) -> dict[str, Callable[..., object]]:
        """A rule's params: its script, the script's arguments, and their stamp."""
        project, config = self.project, self.project.config
        name = self.planned(lambda plan, w: script if isinstance(script, str) else script(plan, w))
        common = {
            "cache": str(project.cache),
            "device": config.device,
            "checkpoint_seconds": config.checkpoint_seconds,
            "snakemake_pid": os.getpid(),
        }
        edition = self.planned(lambda plan, w: plan.dataset.edition if plan else 1)
        given = _once_a_job(self.planned(arguments))
        stamp = _once_a_job(self.planned(lambda plan, w: project.stamp(name(w), w, given(w))))

        # Snakemake doesn't track a param whose function takes `input`.
        def untracked_values(w: Wildcards, input: Sequence[str], output: Sequence[str]) -> object:
            if self._is_wrongly_fresh(output[0], stamp(w), input):
                self.workflow.dag.forcefiles.update(output)
            if self.workflow.output_settings.dryrun:
                return None
            return common | {"edition": edition(w)} | plain(given(w))

        return {"script": name, "stamp": stamp, "arguments": untracked_values}

    def needs(
        self, mem_gb: float, minutes: int, gpu: bool | Callable[[Plan, Wildcards], bool] = False
    ) -> dict[str, object]:
        """A rule's resources on a cluster. Each retry asks for twice as much."""
        resources: dict[str, object] = {
            "mem_mb": lambda w, attempt: int(1000 * mem_gb * 2 ** (attempt - 1)),
            "runtime": lambda w, attempt: minutes * 2 ** (attempt - 1),
        }
        if gpu and self.project.config.device != "cpu":
            resources["gpu"] = gpus = self.planned(lambda plan, w: int(gpu is True or gpu(plan, w)))
            if with_gpus := self._profile_resource("gpu_partition"):
                without = self._profile_resource("slurm_partition")
                resources["slurm_partition"] = lambda w: with_gpus if gpus(w) else without
        return resources

    def _profile_resource(self, name: str) -> str | None:
        resource = (self.workflow.resource_settings.default_resources or {}).get(name)
        return str(resource.raw).strip("'\"") if resource is not None and resource.raw else None

    def _is_wrongly_fresh(self, output: str, stamp: str, inputs: Sequence[str]) -> bool:
        """Whether our own record knows better than Snakemake's.

        Snakemake has none if results/ came without .snakemake/, and an outdated one if a cluster
        job finished after Snakemake had died.
        """
        if not (self.workflow.is_main_process and os.path.exists(output)):
            return False
        record = self._makers.get(output)
        if record and record["stamp"] != json.loads(stamp):
            return True
        is_unknown = self.workflow.persistence.params(IOFile(output)) is None
        return is_unknown and not (record and {*record["inputs"]} == {*inputs})

    @cached_property
    def _makers(self) -> dict[str, Record]:
        return makers()


def _once_a_job(function: Callable[[Wildcards], T]) -> Callable[[Wildcards], T]:
    """Snakemake asks several times, and an answer may rest on every clip of the dataset."""
    answers: dict[frozenset[tuple[str, str]], T] = {}

    def call(wildcards: Wildcards) -> T:
        if (key := frozenset(wildcards.items())) not in answers:
            answers[key] = function(wildcards)
        return answers[key]

    return call


def network_threads(plan: Plan, w: Wildcards) -> int:
    """Small jobs finish sooner side by side, on one thread each."""
    return 1 if plan.is_small else 4
