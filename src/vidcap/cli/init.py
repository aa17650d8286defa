"""`vidcap init`: a new project's files."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from vidcap import snakefile
from vidcap.errors import VidcapError

PIPELINE = Path(snakefile()).parent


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
