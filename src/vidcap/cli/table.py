"""`vidcap table`: the systems that have finished. It takes no lock, so a run may be going on."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from vidcap.cli.project import ConfigFiles, Overrides, config_files, open_project, pending_jobs
from vidcap.errors import VidcapError
from vidcap.files.formats import read_json

if TYPE_CHECKING:
    from vidcap.project.plan import Plan


def table(dataset: str, configfile: ConfigFiles = None, config: Overrides = None) -> None:
    """Show a table of the systems that have finished, even while others are running."""
    from vidcap.project.plan import plan_of
    from vidcap.project.scores import scored_splits
    from vidcap.report.preview import print_preview

    files = config_files(configfile, config)
    plan = plan_of(open_project(files), dataset)
    table = Path(f"results/tables/{dataset}.tsv")
    pending = {file for job in pending_jobs([str(table)], files) for file in job.outputs}
    finished: dict[str, list[str]] = {}
    for split in scored_splits(plan):
        rows = [r for r in plan.rows_of(split) if plan.captions_file(r, split) not in pending]
        if rows and plan.clips_file(split) not in pending:
            finished[split] = rows
    if not finished:
        raise VidcapError(f"No system of {dataset} has finished. See `vidcap check {dataset}`.")

    if str(table) in pending:
        table = table.with_suffix(".partial.tsv")
        _write_partial(plan, finished, table)
    shown, rows = finished.popitem()
    captions = {row: Path(plan.captions_file(row, shown)) for row in rows}
    print_preview(table, Path(plan.clips_file(shown)), captions)
    print(f"\nThe table is {table}")


def _write_partial(plan: "Plan", finished: dict[str, list[str]], table: Path) -> None:
    from vidcap.metrics.split import score_split
    from vidcap.project.scores import reported_entailment
    from vidcap.report.tables import write_table

    project, entailment = plan.project, reported_entailment(plan)
    for pin in filter(Path.exists, map(Path, plan.nli_model())):
        entailment = entailment.model_copy(update={"revision": read_json(pin)["revision"]})
    with tempfile.TemporaryDirectory() as scratch:
        scores = {split: Path(scratch, split) for split in finished}
        for split, rows in finished.items():
            score_split(
                Path(plan.clips_file(split)),
                {row: Path(plan.captions_file(row, split)) for row in rows},
                {row: Path(plan.captions_file(row, split, ".seeds")) for row in rows},
                scores[split],
                entailment,
                project.config.device,
                project.cache / "entailment",
            )
        write_table(scores, table)
