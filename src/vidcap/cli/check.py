"""`vidcap check`: what is wrong or missing, and what would run."""

import shutil
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidcap.cli.project import ConfigFiles, Overrides, config_files, open_project, pending_jobs
from vidcap.files.hub import missing_bytes, snapshot

if TYPE_CHECKING:
    from vidcap.project.adapter import PendingJob
    from vidcap.project.plan import Plan
    from vidcap.project.project import Project

LONG_RUN = 86_400  # Seconds.


def check(
    targets: Annotated[
        list[str] | None, typer.Argument(help="Datasets or targets; by default, `run`'s.")
    ] = None,
    configfile: ConfigFiles = None,
    config: Overrides = None,
    download: Annotated[
        bool | None,
        typer.Option(help="Fetch the models that the run needs, to time them. A terminal asks."),
    ] = None,
    timing: Annotated[
        bool, typer.Option(help="Time each network that has not been timed yet.")
    ] = True,
) -> None:
    """Check the config and the data, and say what would run, why, and at what cost."""
    from vidcap.project import library
    from vidcap.project.plan import plan_of

    names, files = targets or [], config_files(configfile, config)
    project = open_project(files)
    print("The config is valid.")
    datasets = [name for name in names if "/" not in name] if names else project.default_datasets
    for name in datasets:
        print("", *_describe(plan_of(project, name)), sep="\n")
    if shutil.which("java") is None:
        print("\nJava is missing, so METEOR will be NA. Install a Java runtime to get it.")

    targets = [name for name in names if "/" in name]
    for plan in (plan_of(project, name) for name in datasets if names):
        table = f"results/tables/{plan.name}.tsv"
        targets += library.default_targets(plan) if plan.dataset.is_library else [table]
    jobs = pending_jobs(targets, files)
    if not jobs:
        print("\nAll is up to date.")
        return
    _estimate(project, jobs, _downloads(jobs, download), timing)


def _downloads(jobs: list["PendingJob"], download: bool | None) -> int:
    """The bytes of models that the run has yet to download, unless the user takes them now."""
    pins = [job.wildcards for job in jobs if job.rule == "download_model"]
    models = [(pin["repository"], pin["revision"]) for pin in pins]
    size = sum(missing_bytes(*model) for model in models)
    if size and download is None and sys.stdin.isatty() and sys.stdout.isatty():
        question = f"\nThe run needs {_size(size)} of models. Download them now, to time them?"
        download = typer.confirm(question, default=True)
    for model in models if download else ():
        snapshot(*model)
    return 0 if download else size


def _estimate(project: "Project", jobs: list["PendingJob"], downloads: int, timing: bool) -> None:
    from vidcap.project.cost import Cost, Estimator, kind, span, wall_time
    from vidcap.project.jobs import usable_cores, usable_gpus

    def work(own: list[Cost]) -> str:
        return "> " * any(cost.untimed for cost in own) + span(sum(cost.seconds for cost in own))

    costs = list(map(Estimator(project, tries=timing), jobs))
    kinds, stages = defaultdict(list), defaultdict(list)
    for job, cost in zip(jobs, costs, strict=True):
        kinds[kind(job), _why(job)].append(cost)
        stages[job.stage].append(cost)
    print(f"\n{len(jobs)} jobs would run:")
    for (name, why), own in kinds.items():
        print(f"{work(own):>10} {len(own):4} x {name:<38} {why}")
    print(f"\n{'Estimate':<14}{'work':>10}{'disk':>10}")
    for stage, own in (stages | {"all": costs}).items():
        disk = sum(cost.disk for cost in own) + downloads * (stage in ("downloads", "all"))
        print(f"  {stage:<12}{work(own):>10}{_size(disk):>10}".rstrip())

    on_gpu = any(cost.on_gpu for cost in costs)
    cores, gpus = usable_cores(), max(usable_gpus(project.config.device), 1) * on_gpu
    wall = wall_time(zip(jobs, costs, strict=True), cores, gpus)
    machine = f"{cores} core{'s' * (cores > 1)}" + f" and {gpus} GPU{'s' * (gpus > 1)}" * on_gpu
    untimed = dict.fromkeys(cost.untimed for cost in costs if cost.untimed)
    print(
        f"That is {'more than' if untimed else 'about'} {span(wall)} on this machine's {machine}."
    )
    for cause in untimed:
        what, _, error = cause.partition(": ")
        print(
            f"Not timed: {what}.", "Its model is not here." if "be downloaded" in error else error
        )
    if downloads:
        print(
            f"The run first downloads {_size(downloads)}. `--download` does so now, to time it all."
        )
    if wall > LONG_RUN and not on_gpu:
        print(
            "Warning: on the CPU this takes days. Use a GPU or a cluster, or fewer `seeds` and "
            "`systems`."
        )
    if disk > (free := shutil.disk_usage(".").free):
        print(f"Warning: this disk has only {_size(free)} free. `cache` can name another.")


def _size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB" * (size >= 1e6)


def _describe(plan: "Plan") -> list[str]:
    from vidcap.corpus.summary import short_summary
    from vidcap.project.reports import too_little_data

    catalog = plan.catalog
    if plan.dataset.is_library:
        first = f"{plan.name}: {catalog.total:,} videos and no captions, so it makes a library"
        return [first, *(f"  Warning: {why}" for why in catalog.unseen.values())]
    lines = [f"{plan.name}: {', '.join(plan.rows)}; seeds {list(plan.dataset.seeds)}"]
    lines += short_summary(catalog.corpus)
    if plan.dataset.teacher:
        lines.append(f"  {plan.dataset.teacher} will caption {len(catalog.taught):,} of the clips")
    lines += _overruns(plan)
    if catalog.missing:
        names = ", ".join(clip.video for clip in catalog.missing[:5])
        lines.append(f"  Missing: {len(catalog.missing):,} videos, such as {names}")
    warnings = [*catalog.corpus.warnings, *too_little_data(plan)]
    return lines + [f"  Warning: {warning}" for warning in warnings]


def _why(job: "PendingJob") -> str:
    is_made = all(Path(file).exists() for file in job.outputs)
    return "; ".join(job.reasons) or ("its inputs change" if is_made else "not made yet")


def _overruns(plan: "Plan") -> list[str]:
    """Times in another unit show as segments that end far past their videos. A few are tried."""
    from vidcap.corpus.times import Timing
    from vidcap.video.reader import duration
    from vidcap.video.source import BadVideoError

    files = plan.catalog.files or {}
    last = {
        c.video: c for c in sorted(plan.catalog.corpus.clips, key=lambda c: c.end or 0) if c.end
    }
    clips = [clip for clip in last.values() if clip.id in files and files[clip.id].is_file()]
    for clip in clips[:: -(-len(clips) // 10) or 1]:
        with suppress(BadVideoError):  # The run reports those.
            length = duration(files[clip.id], clip.end)
            if Timing(clip.start or 0, clip.end or 0, None, length).overruns():
                return [
                    f"  Warning: {clip.id} ends far past the end of its video, at {length:.1f} s. "
                    "If times are not in seconds, say so, as in `columns: {unit: frames, fps: 30}`."
                ]
    return []
