"""The helpers with which rules are written."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from vidcap.config.experiment import Experiment
from vidcap.config.schema import NAME
from vidcap.project.adapter import Adapter
from vidcap.project.plan import Plan, Wildcards, plan_of
from vidcap.project.project import Project, plain_errors
from vidcap.project.records import keep
from vidcap.project.staleness import latest
from vidcap.project.stamps import Arguments, Stamp, plain

T = TypeVar("T")
DATASET = rf"{NAME}(/fold\d+)?"


class Jobs:
    current: "Jobs"  # That of the Snakefile which this process has read, for `vidcap run`.

    def __init__(self, project: Project, adapter: Adapter) -> None:
        self.project, self.adapter, Jobs.current = project, adapter, self

    def planned(self, function: Callable[..., T], *more: object) -> Callable[[Wildcards], T]:
        """An input function that also gets the plan of the job's dataset, and any `more`."""

        def call(wildcards: Wildcards) -> T:
            with plain_errors():
                name = wildcards.get("dataset")
                return function(plan_of(self.project, name) if name else None, wildcards, *more)

        return call

    def job(
        self, script: str, arguments: Callable[[Plan, Wildcards], Arguments] = lambda plan, w: {}
    ) -> dict[str, Callable[..., object]]:
        """A rule's params: its script's arguments and their stamp. A stale job is marked to run."""
        project, config = self.project, self.project.config
        # Snakemake asks several times, and an answer may rest on every clip of the dataset.
        answers: dict[str, object] = {}

        def answer(plan: Plan | None, w: Wildcards, inputs: list[str], outputs: list[str]) -> Any:
            values = arguments(plan, w)  # type: ignore[arg-type]
            stamp = project.staleness.stamp(script, values, outputs[0])
            self.adapter.decide(outputs, lambda: self._reasons(stamp, values, inputs, outputs))
            if self.adapter.is_dry_run:
                return None
            return plain(values) | {
                "stamp": stamp,
                "cache": str(project.cache),
                "device": config.device,
                "checkpoint_seconds": config.checkpoint_seconds,
                "snakemake_pid": os.getpid(),
            }

        def params(w: Wildcards, input: Sequence[str], output: Sequence[str]) -> object:
            if output[0] not in answers:
                answers[output[0]] = self.planned(answer, list(input), list(output))(w)
            return answers[output[0]]

        return {"arguments": params}

    def needs(
        self, mem_gb: float, minutes: int, gpu: bool | Callable[[Plan, Wildcards], int] = False
    ) -> dict[str, object]:
        """A rule's resources. The memory is for each GPU; each retry asks for twice as much."""
        gpus = self.planned(lambda plan, w: int(gpu(plan, w) if callable(gpu) else gpu))
        resources: dict[str, object] = {
            "mem_mb": lambda w, attempt: int(1000 * mem_gb * max(1, gpus(w)) * 2 ** (attempt - 1)),
            "runtime": lambda w, attempt: minutes * 2 ** (attempt - 1),
        }
        if gpu and self.project.config.device != "cpu":
            resources["gpu"] = gpus
            resources["nodes"] = lambda w: 1 if gpus(w) > 1 else None  # SLURM might spread them.
            if with_gpus := self.adapter.default_resource("gpu_partition"):
                without = self.adapter.default_resource("slurm_partition")
                resources["slurm_partition"] = lambda w: with_gpus if gpus(w) else without
        return resources

    def either(self, folder: str, names: Callable[[Experiment], Iterable[str]]) -> tuple[str, str]:
        """Constraints on {dataset} that part `folder` between two rules: the rest, and `names`."""
        config = self.project.config
        paths = "|".join(
            rf"{dataset}(/fold\d+)?/{folder}/({'|'.join(map(re.escape, listed))})/"
            for dataset in config.datasets
            if (listed := list(names(config.experiment(dataset))))
        )
        return f"(?!{paths or '/'}){DATASET}", f"(?={paths or '/'}){DATASET}"

    def _reasons(
        self, stamp: Stamp, arguments: Arguments, inputs: list[str], outputs: list[str]
    ) -> list[str]:
        reasons = self.project.staleness.reasons(stamp, arguments, inputs, outputs)
        record = self.project.records.get(outputs[0])
        if record and not reasons and not self.adapter.is_dry_run:
            last = latest(record)
            if any(last.get(key) != stamp[key] for key in ("release", "corrections")):
                keep(record, stamp, "an upgrade")  # From here on, all that it adds is tracked too.
        return reasons


def network_threads(plan: Plan, w: Wildcards, is_pretrained: bool = False) -> int:
    """Small jobs finish sooner side by side. A pretrained model's is long, and often runs alone."""
    return 1 if plan.is_small and not is_pretrained else 4


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # A container may be allowed fewer than it sees.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores or 1, -(-quota // period))
    return cores or 1


def usable_gpus(device: str) -> int:
    """Counted without PyTorch, which takes seconds to import."""
    if device not in ("auto", "cuda"):
        return int(device != "cpu")
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return len(re.findall(r"(?:^|,)\s*(?:\d|GPU-|MIG-)", visible))
    if shutil.which("nvidia-smi") is None:
        return 0
    listed = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True).stdout
    return len(re.findall(r"^GPU \d", listed, re.MULTILINE))
