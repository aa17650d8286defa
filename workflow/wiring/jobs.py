"""The three helpers with which rules are written."""

from collections.abc import Callable
from typing import Any, TypeVar

from wiring.plan import Plan
from wiring.project import Project, plain_errors
from wiring.stamps import Arguments, plain

T = TypeVar("T")
Wildcards = Any  # Snakemake's object, with an attribute for each wildcard.


class Jobs:
    def __init__(self, project: Project) -> None:
        self.project = project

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
        }
        stamp = self.planned(lambda plan, w: project.stamp(name(w), w, arguments(plan, w)))
        values = self.planned(lambda plan, w: common | plain(arguments(plan, w)))
        # Snakemake doesn't track a param whose function takes `input`.
        return {"script": name, "stamp": stamp, "arguments": lambda w, input: values(w)}

    def needs(
        self, mem_gb: float, minutes: int, gpu: bool | Callable[[Plan, Wildcards], bool] = False
    ) -> dict[str, object]:
        """A rule's resources on a cluster. Each retry asks for twice as much."""
        resources: dict[str, object] = {
            "mem_mb": lambda w, attempt: int(1000 * mem_gb * 2 ** (attempt - 1)),
            "runtime": lambda w, attempt: minutes * 2 ** (attempt - 1),
        }
        if gpu and self.project.config.device != "cpu":
            resources["gpu"] = self.planned(lambda plan, w: int(gpu is True or gpu(plan, w)))
        return resources


def network_threads(plan: Plan, w: Wildcards) -> int:
    """Small jobs finish sooner side by side, on one thread each."""
    return 1 if plan.is_small else 4
