"""`vidcap check`: what is wrong or missing, and what would run."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from vidcap.cli.cost import Cost, Estimator, span, wall_time
from vidcap.cli.dry_run import open_project, pending_jobs
from vidcap.corpus.summary import short_summary
from vidcap.corpus.times import Timing
from vidcap.project import library
from vidcap.project.adapter import PendingJob
from vidcap.project.jobs import usable_cores, usable_gpus
from vidcap.project.plan import Plan, plan_of
from vidcap.project.project import Project
from vidcap.project.reports import too_little_data
from vidcap.video.source import BadVideoError

T = TypeVar("T")
LONG_RUN = 86_400  # Seconds.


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
    if not jobs:
        print("\nAll is up to date.")
        return
    print(f"\n{len(jobs)} jobs would run:", flush=True)
    estimator = Estimator(project)
    costs = [(job, estimator(job)) for job in jobs]
    for (name, why), own in _grouped(costs, lambda job: (_name(job), _why(job))).items():
        print(f"{span(sum(cost.seconds for cost in own)):>8} {len(own):4} x {name:<38} {why}")
    print("", *_estimate(project, costs), sep="\n")
    if estimator.unknown:
        print(f"Taken to be of a usual size: {', '.join(sorted(estimator.unknown))}.")


def _estimate(project: Project, costs: list[tuple[PendingJob, Cost]]) -> list[str]:
    stages = _grouped(costs, lambda job: job.stage) | {"all": [cost for _, cost in costs]}
    lines = [f"{'Estimate':<14}{'work':>9}{'disk':>10}{'downloads':>11}"]
    for stage, own in stages.items():
        work, disk = span(sum(cost.seconds for cost in own)), sum(cost.disk for cost in own)
        download = sum(cost.download for cost in own)
        lines.append(f"  {stage:<12}{work:>9}{_size(disk):>10}{_size(download):>11}".rstrip())

    on_gpu = any(cost.on_gpu for _, cost in costs)
    cores, gpus = usable_cores(), max(usable_gpus(project.config.device), 1) * on_gpu
    wall = wall_time(costs, cores, gpus)
    machine = f"{cores} core{'s' * (cores > 1)}" + f" and {gpus} GPU{'s' * (gpus > 1)}" * on_gpu
    lines.append(f"That is about {span(wall)} on this machine's {machine}.")
    if wall > LONG_RUN and not on_gpu:
        lines.append(
            "Warning: on the CPU this takes days. Use a GPU or a cluster, or fewer `seeds` and "
            "`systems`."
        )
    needed, free = sum(cost.disk for _, cost in costs), shutil.disk_usage(".").free
    if needed > free:
        lines.append(f"Warning: this disk has only {_size(free)} free. `cache` can name another.")
    return lines


def _grouped(
    costs: list[tuple[PendingJob, Cost]], key: Callable[[PendingJob], T]
) -> dict[T, list[Cost]]:
    groups = defaultdict(list)
    for job, cost in costs:
        groups[key(job)].append(cost)
    return groups


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB" * (size >= 1e6)


def _describe(plan: Plan) -> list[str]:
    catalog = plan.catalog
    if plan.dataset.has_only_videos:
        return [f"{plan.name}: {catalog.total:,} videos and no captions, so it makes a library"]
    lines = [f"{plan.name}: {', '.join(plan.rows)}; seeds {list(plan.dataset.seeds)}"]
    lines += short_summary(catalog.corpus)
    lines += _overruns(plan)
    if catalog.missing:
        names = ", ".join(clip.video for clip in catalog.missing[:5])
        lines.append(f"  Missing: {len(catalog.missing):,} videos, such as {names}")
    warnings = [*catalog.corpus.warnings, *too_little_data(plan)]
    return lines + [f"  Warning: {warning}" for warning in warnings]


def _name(job: PendingJob) -> str:
    subject = next(filter(None, map(job.wildcards.get, ("model", "system", "features"))), "")
    return f"{job.rule} {subject}"


def _why(job: PendingJob) -> str:
    is_made = all(Path(file).exists() for file in job.outputs)
    return "; ".join(job.reasons) or ("its inputs change" if is_made else "not made yet")


def _overruns(plan: Plan) -> list[str]:
    """Times in another unit show as segments that end far past their videos. A few are tried."""
    files = plan.catalog.files or {}
    last = {
        c.video: c for c in sorted(plan.catalog.corpus.clips, key=lambda c: c.end or 0) if c.end
    }
    clips = [clip for clip in last.values() if clip.id in files and files[clip.id].is_file()]
    for clip in clips[:: -(-len(clips) // 10) or 1]:
        from vidcap.video.reader import duration

        with suppress(BadVideoError):  # The run reports those.
            length = duration(files[clip.id], clip.end)
            if Timing(clip.start or 0, clip.end or 0, None, length).overruns():
                return [
                    f"  Warning: {clip.id} ends far past the end of its video, at {length:.1f} s. "
                    "If times are not in seconds, say so, as in `columns: {unit: frames, fps: 30}`."
                ]
    return []
