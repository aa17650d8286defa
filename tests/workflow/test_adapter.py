"""Each thing that the adapter does inside Snakemake, on a workflow of a few lines."""

import asyncio
import json
import os
import sys
from types import SimpleNamespace

import pytest

from tests.workflow.project import ROOT, Project
from vidcap.project import adapter

_SNAKEFILE = """
from vidcap.project.adapter import Adapter

adapter = Adapter(workflow)
adapter.limit(int(config.get("cores", 1)), lambda: int(config.get("gpus", 0)))

def decide(w, output):
    adapter.decide(list(output), lambda: config.get("reasons", []))
    return config.get("param")

rule all:
    input: "first.txt", "second.txt"

rule first:
    output: "first.txt"
    params: decide=decide
    conda: "environment.yaml"
    resources: gpu=1
    shell: "touch {output}"

rule second:
    output: "second.txt"
    resources: gpu=1
    shell: "touch {output}"
"""


@pytest.fixture
def snakemake(tmp_path):
    (tmp_path / "Snakefile").write_text(_SNAKEFILE)
    (tmp_path / "environment.yaml").write_text("dependencies: []\n")
    project = Project(tmp_path, ROOT, os.environ["PATH"])
    command = [sys.executable, "-m", "snakemake", "--nocolor", "--scheduler", "greedy", "-c4"]
    return lambda *arguments, **options: project.run([*command, *arguments], **options)


def test_a_job_reruns_for_our_reasons_and_not_for_its_params(snakemake, tmp_path):
    snakemake()
    assert "Nothing to be done" in snakemake("--config", "param=2")
    listed = tmp_path / "jobs"
    snakemake("-n", "--config", "reasons=[stale]", env={adapter.PENDING: str(listed)})
    (job,) = map(json.loads, listed.read_text().splitlines())
    assert (job["rule"], job["outputs"], job["reasons"]) == ("first", ["first.txt"], ["stale"])


@pytest.mark.parametrize(
    ("options", "at_once"),
    [
        (["--config", "cores=4"], 2),
        (["--config", "cores=1"], 1),
        (["--config", "cores=4", "gpus=1"], 1),
        (["--config", "cores=4", "gpus=2"], 2),
        (["--config", "cores=4", "gpus=1", "--resources", "gpu=2"], 2),
    ],
)
def test_no_more_jobs_start_than_there_are_cores_and_gpus(snakemake, options, at_once):
    assert snakemake(*options).partition("Execute ")[2].startswith(f"{at_once} jobs")


def test_a_slurm_job_that_is_preempted_or_forgotten_ends(monkeypatch):
    plugin = pytest.importorskip("snakemake_executor_plugin_slurm")
    states = {"1": "RUNNING", "2": "PREEMPTED", "4": "PREEMPTED", "5_[1-2]": "PENDING"}

    async def squeue(command, logger):
        return dict(states), 0.0

    monkeypatch.setattr(plugin, "query_job_status", squeue)
    monkeypatch.setattr(plugin, "get_min_job_age", plugin.get_min_job_age)
    monkeypatch.setattr(plugin.Executor, "check_active_jobs", lambda executor, jobs: None)
    adapter.end_lost_slurm_jobs()
    try:
        active = [SimpleNamespace(external_jobid=id) for id in ("1", "2", "3", "4", "5_1")]
        plugin.Executor.check_active_jobs(None, active)
        assert asyncio.run(plugin.query_job_status("squeue", None))[0] == states
        states["4"] = "PENDING"  # It has been requeued.
        ended = {"2": "FAILED", "3": "UNKNOWN"}
        assert asyncio.run(plugin.query_job_status("squeue", None))[0] == states | ended
    finally:
        del plugin.lost_jobs
