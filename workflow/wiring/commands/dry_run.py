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
from wiring.adapter import PENDING
from wiring.project import ROOT, Project

_SETS_CORES = re.compile(r"-[a-z]*[cje]\w*|--(cores|jobs|executor|profile)(=.*)?")


@dataclass(frozen=True)
class PendingJob:
    rule: str
    wildcards: dict[str, str]
    outputs: list[str]
    reasons: list[str]  # None if it has not run yet, or only follows another job.


def open_project(config_files: Sequence[Path]) -> Project:
    return Project(merge(*map(read_config, config_files)))


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    cores = [] if any(map(_SETS_CORES.fullmatch, arguments)) else ["--cores", "all"]
    return [sys.executable, "-m", "snakemake", *cores, "-s", str(ROOT / "Snakefile"), *arguments]


def pending_jobs(targets: Sequence[str], config_files: Sequence[Path]) -> list[PendingJob]:
    """The jobs that would run. If the DAG can't be built, exits with Snakemake's message."""
    config = ["--configfile", *map(str, config_files)] if config_files else []
    with tempfile.NamedTemporaryFile("r") as listed:
        done = subprocess.run(
            snakemake_command([*targets, "--dry-run", "--nolock", "--nocolor", *config]),
            env=os.environ | {PENDING: listed.name},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            noise = ("Using workflow specific", "host:", "Building DAG", "Config file")
            sys.exit("\n".join(x for x in done.stdout.splitlines() if not x.startswith(noise)))
        return [PendingJob(**json.loads(line)) for line in listed]
