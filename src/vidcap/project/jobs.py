"""The helpers with which rules are written."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from vidcap.config.schema import NAME
from vidcap.project.adapter import Adapter
from vidcap.project.params import Param, plain, untracked
from vidcap.project.plan import Plan, Wildcards, plan_of
from vidcap.project.project import Project, plain_errors

Planned = Callable[..., Any]  # Of a Plan and a job's wildcards.
DATASET = rf"{NAME}(/fold\d+)?"


class Jobs:
    current: "Jobs"  # That of the Snakefile which this process has read, for `vidcap run`.

    def __init__(self, project: Project, adapter: Adapter) -> None:
        self.project, self.adapter, Jobs.current = project, adapter, self

    @cached_property
    def has_gpus(self) -> bool:
        """Whether a job that asks for a GPU gets one, as it does on a cluster."""
        device = self.project.config.device
        return bool(usable_gpus(device)) if self.adapter.is_local else device != "cpu"

    def planned(self, function: Planned, *more: object) -> Callable[[Wildcards], Any]:
        """An input function that gets the plan of the job's dataset, its wildcards, and `more`.

        It may give its files nested in lists and mappings.
        """

        def call(w: Wildcards) -> object:
            with plain_errors():
                value = function(self._plan(w), w, *more)
                return value if isinstance(value, int) else _files(value)

        return call

    def job(self, **params: Planned | Param) -> dict[str, Callable[..., object]]:
        """A rule's params, each a function of the plan and the wildcards, perhaps `untracked`.

        The script gets their values and their stamp, and a job that is stale is marked to run.
        """
        config, staleness = self.project.config, self.project.staleness
        # Snakemake asks several times, and an answer may rest on every clip of the dataset.
        answers: dict[str, object] = {}

        def answer(w: Wildcards, inputs: list[str], outputs: list[str]) -> object:
            plan = self._plan(w)
            values = {
                name: untracked(each.value(plan, w)) if isinstance(each, Param) else each(plan, w)
                for name, each in params.items()
            }
            stamp = staleness.stamp(self.adapter.script_of(ask), values, outputs[0])
            self.adapter.decide(outputs, lambda: staleness.reasons(stamp, values, inputs, outputs))
            if self.adapter.is_dry_run:
                return None
            return {
                "params": plain(values),
                "stamp": stamp,
                "cache": str(self.project.cache),
                "device": config.device,
                "checkpoint_seconds": config.checkpoint_seconds,
                "snakemake_pid": os.getpid(),
            }

        def ask(w: Wildcards, input: Sequence[str], output: Sequence[str]) -> object:
            if output[0] not in answers:
                with plain_errors():
                    answers[output[0]] = answer(w, list(input), list(output))
            return answers[output[0]]

        return {"job": ask}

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

    def either(self, folder: str, section: str, *keys: str) -> list[str]:
        """Constraints on {dataset} that part `folder` between rules.

        Each of `keys` gets one for the entries of the config's `section` that set it. Before those
        comes one for all others.
        """
        config = self.project.config
        entries = [
            (rf"{dataset}(/fold\d+)?/{folder}/{re.escape(name)}/", entry)
            for dataset in config.datasets
            for name, entry in getattr(config.experiment(dataset), section).items()
        ]
        paths = ["|".join(p for p, entry in entries if getattr(entry, key)) or "/" for key in keys]
        return [f"(?!{'|'.join(paths)}){DATASET}", *(f"(?={each}){DATASET}" for each in paths)]

    def _plan(self, w: Wildcards) -> Any:
        """None for a job that belongs to no dataset."""
        return plan_of(self.project, name) if (name := w.get("dataset")) else None


def _files(value: Any) -> list[str]:
    if isinstance(value, str | Path):
        return [os.fspath(value)]
    items = value.values() if isinstance(value, Mapping) else value or ()
    return [file for item in items for file in _files(item)]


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
