"""Starting Snakemake on the packaged workflow, and asking it what it would do."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vidcap.config.merge import merge
from vidcap.config.read import read_config
from wiring.project import CHANGES, ROOT, Project

_SETS_CORES = re.compile(r"-[a-z]*[cje]\w*|--(cores|jobs|executor|profile)(=.*)?")


@dataclass(frozen=True)
class PendingJob:
    rule: str
    wildcards: dict[str, str]
    outputs: list[str]
    reason: str  # Snakemake's.
    changes: list[str]  # How its stamp differs from that of its last run.


def open_project(config_files: Sequence[Path]) -> Project:
    return Project(merge(*map(read_config, config_files)))


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    cores = [] if any(map(_SETS_CORES.fullmatch, arguments)) else ["--cores", "all"]
    return [sys.executable, "-m", "snakemake", *cores, "-s", str(ROOT / "Snakefile"), *arguments]


def pending_jobs(targets: Sequence[str], config_files: Sequence[Path]) -> list[PendingJob]:
    """The jobs that would run. If the DAG can't be built, exits with Snakemake's message."""
    config = ["--configfile", *map(str, config_files)] if config_files else []
    with tempfile.NamedTemporaryFile("r") as notes:
        done = subprocess.run(
            snakemake_command([*targets, "--dry-run", "--nolock", "--nocolor", *config]),
            env=os.environ | {CHANGES: notes.name},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        changes = [json.loads(line) for line in notes]
    if done.returncode:
        noise = ("Using workflow specific", "host:", "Building DAG", "Config file")
        sys.exit("\n".join(x for x in done.stdout.splitlines() if not x.startswith(noise)))
    jobs = []
    for rule, block in re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", done.stdout, re.M):
        fields = dict(re.findall(r"^    (\w+): (.*)$", block, re.M))
        wildcards = dict(re.findall(r"(\w+)=([^,]*)", fields.get("wildcards", "")))
        outputs = [file for file in fields.get("output", "").split(", ") if file]
        own = [each for note in changes if note["output"] in outputs for each in note["changes"]]
        jobs.append(
            PendingJob(rule, wildcards, outputs, fields.get("reason", ""), [*dict.fromkeys(own)])
        )
    return jobs
