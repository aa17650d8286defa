"""`vidcap check`: what is wrong or missing, and what would run."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from vidcap.config.datasets import EDITIONS
from vidcap.corpus.clips import SPLITS
from wiring import library
from wiring.commands.dry_run import PendingJob, open_project, pending_jobs
from wiring.plan import Plan, plan_of


def check(names: Sequence[str], config_files: Sequence[Path]) -> None:
    project = open_project(config_files)
    print("The config is valid.")
    datasets = [name for name in names if "/" not in name] if names else project.default_datasets
    for name in datasets:
        print("", *_describe(plan_of(project, name)), sep="\n")
    if shutil.which("java") is None:
        print("\nJava is missing, so METEOR will be NA. Install a Java runtime to get it.")

    targets = [name for name in names if "/" in name]
    for plan in (plan_of(project, name) for name in datasets if names):
        table = f"results/tables/{plan.name}.tsv"
        targets += library.default_targets(plan) if plan.dataset.has_only_videos else [table]
    jobs = pending_jobs(targets, config_files)
    print(f"\n{len(jobs)} jobs would run:" if jobs else "\nAll is up to date.")
    for (stage, why), count in Counter((_stage(job), _why(job)) for job in jobs).items():
        print(f"  {count:4} x {stage:<38} {why}")


def _describe(plan: Plan) -> list[str]:
    catalog = plan.catalog
    if plan.dataset.has_only_videos:
        return [f"{plan.name}: {catalog.total:,} videos and no captions, so it makes a library"]
    lines = [f"{plan.name}: {', '.join(plan.rows)}; seeds {list(plan.dataset.seeds)}"]
    for split in SPLITS:
        if clips := catalog.corpus.split(split):
            captions = sum(len(clip.captions) for clip in clips)
            lines.append(f"  {split:<10} {len(clips):>7,} clips {captions:>9,} captions")
    if plan.dataset.edition < EDITIONS[-1]:
        lines.append(
            f"  Edition {EDITIONS[-1]} has better defaults. To take them, set "
            f"datasets.{plan.name}.edition: {EDITIONS[-1]}"
        )
    if catalog.missing:
        names = ", ".join(clip.video for clip in catalog.missing[:5])
        lines.append(f"  Missing: {len(catalog.missing):,} videos, such as {names}")
    return lines + [f"  Warning: {warning}" for warning in catalog.corpus.warnings]


def _stage(job: PendingJob) -> str:
    subject = next(filter(None, map(job.wildcards.get, ("model", "system", "features"))), "")
    return f"{job.rule} {subject}"


def _why(job: PendingJob) -> str:
    is_made = all(Path(file).exists() for file in job.outputs)
    return "; ".join(job.reasons) or ("its inputs change" if is_made else "not made yet")
