"""Starting Snakemake on the packaged workflow, and asking it what it would do."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from vidcap.config.merge import merge, nested
from vidcap.config.read import read_config
from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.files.formats import write_json
from vidcap.project.adapter import PENDING, PendingJob
from vidcap.project.project import ROOT, Project

OVERRIDES = Path(".snakemake/vidcap/overrides")
_PREAMBLE = re.compile(r"\A.*^( *Config MD5: \w+|Building DAG of jobs\.+)$", re.M | re.S)
_SETS_CORES = re.compile(r"-[a-z]*[cje]\w*|--(cores|jobs|executor|profile)(=.*)?")


def open_project(config_files: Sequence[Path]) -> Project:
    return Project(merge(*map(read_config, config_files)))


def override_files(entries: Sequence[str]) -> list[Path]:
    """A config file that holds each `a.b=value`, if there are any."""
    layers = []
    for entry in entries:
        key, is_pair, text = entry.partition("=")
        if not (is_pair and all(key.split("."))):
            raise VidcapError(f'--config {entry}: write KEY=VALUE, as in "systems.xe.xe.epochs=5".')
        try:
            layers.append(nested(key, yaml.safe_load(text)))
        except (yaml.YAMLError, ValueError):
            raise VidcapError(
                f"--config {entry}: the value is not YAML. Put it in quotes."
            ) from None
    if not layers:
        return []
    settings = json.loads(json.dumps(merge(*layers), default=str))  # No setting is a date.
    path = OVERRIDES.absolute() / f"{digest(settings)}.json"
    write_json(path, settings)
    return [path]


def snakemake_arguments(arguments: Sequence[str]) -> list[str]:
    cores = [] if any(map(_SETS_CORES.fullmatch, arguments)) else ["--cores", "all"]
    return [*cores, "-s", str(ROOT / "Snakefile"), *arguments]


def pending_jobs(targets: Sequence[str], config_files: Sequence[Path]) -> list[PendingJob]:
    """The jobs that would run. If the DAG can't be built, exits with Snakemake's message."""
    config = ["--configfile", *map(str, config_files)] if config_files else []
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
