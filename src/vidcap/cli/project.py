"""Commands that work on a project: a folder with a vidcap.yaml, resources/ and results/.

Each imports its work when it runs, so that --help is quick.
"""

import shutil
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from vidcap import snakefile
from vidcap.errors import VidcapError

PIPELINE = Path(snakefile()).parent

ConfigFiles = Annotated[
    list[Path] | None, typer.Option("--configfile", help="More config, laid over vidcap.yaml.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--config", metavar="KEY=VALUE", help="One setting, such as systems.xe.xe.epochs=5."
    ),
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
    # With these, `snakemake` itself works in the folder. A workflow that is there stays.
    if not any((folder / name).exists() for name in ("Snakefile", "workflow", "profiles/default")):
        copies[PIPELINE / "config/template.smk"] = folder / "Snakefile"
        copies[PIPELINE / "profiles/default/config.yaml"] = folder / "profiles/default/config.yaml"
    for source, target in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    print(f"Set `annotations` and `videos` in {folder / 'vidcap.yaml'}.")
    print("Then, in that folder: `vidcap check`, and `vidcap run`.")


def run() -> None:
    """Run the workflow here. Takes targets and any of Snakemake's options.

    Without a target, it builds the table, report and bundles of each dataset in vidcap.yaml.
    `--verbose` shows all that Snakemake and the jobs print. `--config a.b=c` changes a setting.
    """
    arguments = sys.argv[sys.argv.index("run") + 1 :]  # As typed: the parser would drop a "--".
    from vidcap.cli.run import run

    run(arguments)


def check(
    targets: Annotated[
        list[str] | None, typer.Argument(help="Datasets or targets; by default, `run`'s.")
    ] = None,
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Check the config and the data, and say what would run, why, and at what cost."""
    from vidcap.cli.check import check

    check(targets or [], _files(configfile, config))


def settings(
    dataset: str,
    system: Annotated[str | None, typer.Argument(help="Without it, the dataset's own.")] = None,
    configfile: ConfigFiles = None,
    config: Overrides = None,
) -> None:
    """Print every setting that holds, and where it comes from."""
    from vidcap.cli.settings import show_settings

    show_settings(dataset, system, _files(configfile, config))


def table(dataset: str, configfile: ConfigFiles = None, config: Overrides = None) -> None:
    """Show a table of the systems that have finished, even while others are running."""
    from vidcap.cli.table import show_table

    show_table(dataset, _files(configfile, config))


def export(
    dataset: str,
    format: Annotated[
        Literal["csv", "coco", "videofolder", "chat"],
        typer.Option(help="A table, COCO references, a Hugging Face folder, or chat JSONL."),
    ] = "csv",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, exports/DATASET/FORMAT.")
    ] = None,
    prompt: Annotated[str, typer.Option(help="What a chat asks.")] = "Describe the video.",
    configfile: ConfigFiles = None,
) -> None:
    """Write a dataset's clips, captions and splits for other tools to train on."""
    from vidcap.cli.export import export

    export(dataset, format, output, prompt, configfile or [])


def keep(
    datasets: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    reason: Annotated[str, typer.Option(help="Why the change is harmless; it is recorded.")] = "",
) -> None:
    """Keep finished results after a harmless change of code, or an upgrade."""
    from vidcap.cli.keep import keep

    keep(datasets or [], reason)


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="Only list it.")] = False,
    configfile: ConfigFiles = None,
) -> None:
    """Remove the cached frames and features that nothing refers to."""
    from vidcap.cli.clean import clean

    clean(dry_run, configfile or [])


def _files(files: list[Path] | None, overrides: list[str] | None) -> list[Path]:
    from vidcap.cli.dry_run import override_files

    return [*(files or []), *override_files(overrides or [])]
