"""Commands that work on a project: a folder with a vidcap.yaml, resources/ and results/.

Only the workflow knows how those folders are laid out, so these hand over to it.
"""

import os
import shutil
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Annotated

import typer

from vidcap import snakefile
from vidcap.errors import VidcapError

PIPELINE = Path(snakefile()).parent

ConfigFiles = Annotated[
    list[Path] | None, typer.Option("--configfile", help="More config, laid over vidcap.yaml.")
]


def init(folder: Annotated[Path, typer.Argument(help="Made if it does not exist.")]) -> None:
    """Start a project for your own videos: a short config, and a SLURM profile."""
    copies = {
        PIPELINE / "config" / "template.yaml": folder / "vidcap.yaml",
        PIPELINE / "profiles/slurm/config.yaml": folder / "profiles/slurm/config.yaml",
    }
    for target in copies.values():
        if target.exists():
            raise VidcapError(f"{target} exists already. Edit it, or choose another folder.")
    for source, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    print(f"Set `annotations` and `videos` in {folder / 'vidcap.yaml'}.")
    print("Then, in that folder: `vidcap check`, and `vidcap run`.")


def run() -> None:
    """Run the workflow here. Takes targets and any of Snakemake's options.

    Without a target, it builds the table, report and bundles of each dataset in vidcap.yaml.
    """
    arguments = sys.argv[sys.argv.index("run") + 1 :]  # As typed: the parser would drop a "--".
    command = _command("dry_run").snakemake_command(arguments)
    os.execv(command[0], command)


def check(
    targets: Annotated[
        list[str] | None, typer.Argument(help="Datasets or targets; by default, `run`'s.")
    ] = None,
    configfile: ConfigFiles = None,
) -> None:
    """Check the config and the data, and say which stages would run, and why."""
    _command("check").check(targets or [], configfile or [])


def table(dataset: str, configfile: ConfigFiles = None) -> None:
    """Show a table of the systems that have finished, even while others are running."""
    _command("table").show_table(dataset, configfile or [])


def keep(
    datasets: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    reason: Annotated[str, typer.Option(help="Why the change is harmless; it is recorded.")] = "",
) -> None:
    """Keep finished results after a harmless change of code, or an upgrade."""
    _command("keep").keep(datasets or [], reason)


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Only list it.")] = False,
    configfile: ConfigFiles = None,
) -> None:
    """Remove the cached frames and features that nothing refers to."""
    _command("clean").clean(dry_run, configfile or [])


def _command(name: str) -> ModuleType:
    sys.path.insert(0, str(PIPELINE / "workflow"))
    return import_module(f"wiring.commands.{name}")
