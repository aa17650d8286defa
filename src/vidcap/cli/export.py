"""`vidcap export`: a dataset's corpus, as other tools read it."""

from collections.abc import Sequence
from pathlib import Path

from vidcap.cli.dry_run import open_project
from vidcap.config.base import suggestion
from vidcap.errors import VidcapError
from vidcap.project.catalog import Catalog
from vidcap.report.export import NEED_VIDEOS, export_corpus


def export(
    dataset: str, format: str, output: Path | None, prompt: str, config_files: Sequence[Path]
) -> None:
    project = open_project(config_files)
    if dataset not in project.config.datasets:
        hint = suggestion(dataset, project.config.datasets)
        raise VidcapError(f'The config has no dataset "{dataset}". {hint}')
    catalog = Catalog.read(dataset, project, needs_videos=format in NEED_VIDEOS).thinned()
    output = output or Path("exports", dataset, format)
    counts = export_corpus(catalog.corpus.clips, catalog.files or {}, format, output, prompt)
    print(f"Wrote {output}: {', '.join(f'{n:,} {split}' for split, n in counts.items())} clips.")
