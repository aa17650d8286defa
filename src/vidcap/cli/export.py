"""`vidcap export`: a dataset's corpus, as other tools read it."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vidcap.cli.project import ConfigFiles, open_project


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
    from vidcap.project.catalog import Catalog
    from vidcap.report.export import NEED_VIDEOS, export_corpus

    project = open_project(configfile)
    catalog = Catalog.read(dataset, project, needs_videos=format in NEED_VIDEOS).thinned()
    output = output or Path("exports", dataset, format)
    counts = export_corpus(catalog.corpus.clips, catalog.files or {}, format, output, prompt)
    print(f"Wrote {output}: {', '.join(f'{n:,} {split}' for split, n in counts.items())} clips.")
