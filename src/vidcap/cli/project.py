"""What the commands on a project share: its config, and asking Snakemake what it would do."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidcap import snakefile
from vidcap.config.merge import merge, nested
from vidcap.config.read import parse_yaml, read_config
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.files.formats import write_json

if TYPE_CHECKING:
    from vidcap.project.adapter import PendingJob
    from vidcap.project.project import Project

ConfigFiles = Annotated[
    list[Path] | None, typer.Option("--configfile", help="More config, laid over vidcap.yaml.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--config", metavar="KEY=VALUE", help="One setting, such as systems.xe.xe.epochs=5."
    ),
]

OVERRIDES = Path(".snakemake/vidcap/overrides")
_PREAMBLE = re.compile(r"\A.*^( *Config MD5: \w+|Building DAG of jobs\.+)$", re.M | re.S)
_SETS_CORES = re.compile(r"-[a-z]*[cje]\w*|--(cores|jobs|executor|profile)(=.*)?")


def open_project(files: Sequence[Path] | None) -> "Project":
    from vidcap.project.project import Project

    return Project(merge(*map(read_config, files or ())))


def config_files(files: Sequence[Path] | None, overrides: Sequence[str] | None) -> list[Path]:
    """The files, and after them one that holds each `a.b=value`. So those reach a cluster too."""
    settings = merge(*map(_override, overrides or ()))
    path = OVERRIDES.absolute() / f"{digest(settings)}.json"
    if settings:
        write_json(path, settings)
    return [*(files or ()), *[path] * bool(settings)]


def _override(entry: str) -> dict[str, object]:
    key, is_pair, text = entry.partition("=")
    if not (is_pair and all(key.split("."))):
        raise VidcapError(f'--config {entry}: write KEY=VALUE, as in "systems.xe.xe.epochs=5".')
    return nested(key, parse_yaml(text, f"--config {key}"))


def snakemake_arguments(arguments: Sequence[str]) -> list[str]:
    cores = [] if any(map(_SETS_CORES.fullmatch, arguments)) else ["--cores", "all"]
    return [*cores, "-s", snakefile(), *arguments]


def pending_jobs(targets: Sequence[str], files: Sequence[Path]) -> list["PendingJob"]:
    """The jobs that would run. If the DAG can't be built, exits with Snakemake's message."""
    from vidcap.project.adapter import PENDING, PendingJob

    config = ["--configfile", *map(str, files)] if files else []
    arguments = snakemake_arguments([*targets, "--dry-run", "--nolock", "--nocolor", *config])
    with tempfile.NamedTemporaryFile("r") as listed:
        done = subprocess.run(
            [sys.executable, "-m", "snakemake", *arguments],
            env=os.environ | {PENDING: listed.name},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            sys.exit(_PREAMBLE.sub("", done.stdout).strip())
        return [PendingJob(**json.loads(line)) for line in listed]
