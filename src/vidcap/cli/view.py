"""What a quiet run shows: its jobs, as a logger plug-in of Snakemake's, and then its results.

In a terminal that is one live view, and elsewhere a line for each job that is not trivial. Jobs
write only to their logs, from which their warnings and errors are read, wherever they run.
"""

import logging
import os
import re
import shutil
import textwrap
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from vidcap.errors import VidcapError
from vidcap.project import reports
from vidcap.project.adapter import PendingJob
from vidcap.project.cost import Cost, Estimator, kind, span, wall_time
from vidcap.project.jobs import Jobs, usable_gpus
from vidcap.project.logs import QUIET, WARNING, progress_file
from vidcap.project.plan import Plan, plan_of
from vidcap.project.project import Project
from vidcap.project.scores import score_files
from vidcap.report.escape import one_line
from vidcap.report.preview import format_captions, format_table
from vidcap.report.tables import load_scored
from vidcap.report.verdict import verdict

_MOST_WARNINGS, _MOST_RUNNING, _LAST_LINES = 3, 8, 8
_MOST_PATHS, _SHOWN_CAPTIONS = 12, 8


@dataclass
class _Running:
    job: PendingJob
    log: Path | None
    began: float = field(default_factory=time.time)
    warned: int = 0

    def lines(self, path: Path | None) -> list[str]:
        with suppress(OSError):
            if path and path.stat().st_mtime > self.began - 2:  # Not an earlier attempt's.
                return path.read_text("utf-8", "replace").splitlines()
        return []


class View:
    def __init__(self, console: Console) -> None:
        self._console, self._lock = console, threading.RLock()
        self._jobs: dict[int, PendingJob] = {}
        self._running: dict[int, _Running] = {}
        self._took: dict[int, float] = {}
        self._costs: dict[int, Cost] = {}
        self._cores: int | None = None
        self._gpus = 0
        self._began, self._ended = time.time(), threading.Event()
        self._live = Live(console=console, auto_refresh=False)
        self.failures = 0
        self.is_run = False  # As against --unlock, --report and the like.

    @property
    def has_begun(self) -> bool:
        return bool(self._jobs)

    def say(self, text: str, style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=not self._console.is_terminal)

    def begin(self, project: Project, jobs: dict[int, PendingJob], cores: int | None) -> None:
        self._jobs, self._cores, self._began = jobs, cores, time.time()
        if self._console.is_interactive and self._jobs:
            self._live.start()
            if self._cores:  # A cluster's queue can't be foreseen.
                threading.Thread(target=self._estimate, args=[project], daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()

    def _estimate(self, project: Project) -> None:
        with suppress(VidcapError):  # The job that is at fault will say why.
            estimator, self._gpus = (
                Estimator(project, tries=False),
                usable_gpus(project.config.device),
            )
            self._costs = {id: estimator(job) for id, job in self._jobs.items()}

    def started(self, id: int, log: Path | None) -> None:
        with self._lock:
            if id in self._jobs:
                self._running[id] = _Running(self._jobs[id], log)

    def finished(self, id: int) -> None:
        with self._lock:
            if (running := self._running.pop(id, None)) is None:
                return
            self._took[id] = seconds = time.time() - running.began
            if not (self._console.is_interactive or running.job.is_trivial):
                said = [x for x in running.lines(running.log) if not x.startswith(WARNING)]
                count = f"[{len(self._took):{len(str(len(self._jobs)))}}/{len(self._jobs)}]"
                self.say(" ".join([count, running.job.label, f"({span(seconds)})", *said[-1:]]))
            self._warn(running)

    def failed(self, id: int, logs: list[str], message: str | None) -> None:
        with self._lock:
            if (running := self._running.pop(id, None)) is None:
                return
            self.failures += 1
            lines = running.lines(running.log)
            errors = [n for n, line in enumerate(lines) if line.startswith("Error: ")]
            cause = lines[errors[-1] :] if errors else [*lines[-_LAST_LINES:], message or ""]
            self.say(f"Failed: {running.job.label}", "bold red")
            for line in [*filter(None, cause), *(f"Its log is {log}" for log in logs)]:
                self._console.print(Text(f"  {one_line(line)}"), soft_wrap=True)

    def end(self) -> None:
        with self._lock:
            self._ended.set()
            self._running.clear()
            if self._live.is_started:
                self._live.update(self._picture())
                self._live.stop()

    def _watch(self) -> None:
        while not self._ended.wait(0.5):
            with self._lock:
                for running in self._running.values():
                    self._warn(running)
                if self._live.is_started:
                    self._live.update(self._picture(), refresh=True)

    def _warn(self, running: _Running) -> None:
        warnings = [x for x in running.lines(running.log) if x.startswith(WARNING)]
        warnings[_MOST_WARNINGS:] = [f"There are more warnings in {running.log}"] * (
            len(warnings) > _MOST_WARNINGS
        )
        for line in warnings[running.warned :]:
            self.say(f"{one_line(line)} ({running.job.label})", "yellow")
        running.warned = max(running.warned, len(warnings))

    def _picture(self) -> RenderableType:
        stages = Table.grid(Column(width=12), Column(), Column(justify="right"), padding=(0, 2))
        done = Counter(self._jobs[id].stage for id in self._took)
        for stage, total in Counter(job.stage for job in self._jobs.values()).items():
            stages.add_row(stage, ProgressBar(total, done[stage], 30), f"{done[stage]}/{total}")
        columns = (
            Column(ratio=1, no_wrap=True),
            Column(justify="right"),
            Column(width=4),
            Column(ratio=1, no_wrap=True),
        )
        jobs = Table.grid(*columns, padding=(0, 1), expand=True)
        for running in list(self._running.values())[:_MOST_RUNNING]:
            share, text = _progress(running)
            took, percent = span(time.time() - running.began), f"{share:4.0%}" if share else ""
            jobs.add_row(Text(running.job.label), took, percent, Text(text, "dim"))
        status = f"{len(self._took)} of {len(self._jobs)} jobs in {span(time.time() - self._began)}"
        if len(self._running) > _MOST_RUNNING:
            status += f", {len(self._running)} running"
        if self._costs and not self._ended.is_set():
            status += f"; {self._time_left()} left"
        return Group(
            stages, Group("", jobs) if self._running else Group(), "", Text(status, "bold")
        )

    def _time_left(self) -> str:
        """The estimate, corrected by how long the jobs so far have taken."""
        now = time.time()
        shares = {id: _progress(running)[0] for id, running in self._running.items()}
        spent = self._took | {id: now - self._running[id].began for id in shares if shares[id]}
        done = dict.fromkeys(self._took, 1.0) | shares
        # What `vidcap check` has not timed takes as long as the latest job of its kind.
        jobs = self._jobs
        seen = {kind(jobs[id]): Cost(spent[id] * jobs[id].threads / done[id]) for id in spent}
        costs = {
            id: seen.get(kind(jobs[id]), cost) if cost.untimed else cost
            for id, cost in self._costs.items()
        }
        took = sum(seconds * self._jobs[id].threads for id, seconds in spent.items())
        expected = sum(costs[id].seconds * share for id, share in done.items())
        prior = 0.05 * sum(cost.seconds for cost in costs.values()) + 1  # Small jobs say little.
        rest = [
            (job, Cost(costs[id].seconds * (1 - done.get(id, 0)), on_gpu=costs[id].on_gpu))
            for id, job in self._jobs.items()
        ]
        left = wall_time(rest, self._cores or 1, self._gpus) * (took + prior) / (expected + prior)
        return f"{'over' if any(cost.untimed for cost in costs.values()) else 'about'} {span(left)}"


def _progress(running: _Running) -> tuple[float, str]:
    """The share of the job that is done, if it has a progress bar, and its latest words."""
    drawn = running.lines(progress_file(running.log)) if running.log else []
    if bar := re.search(r"(\d+)%\|.*\| *(.*)", "".join(drawn)):
        return int(bar[1]) / 100, one_line(re.sub(r" \[.*\]", "", bar[2]))
    return 0, one_line("".join(running.lines(running.log)[-1:]))


view = View(Console(stderr=True, highlight=False))


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._held: list[str] = []
        self._exit: str | None = None  # How the latest script ended, if a signal ended it.

    def emit(self, record: Any) -> None:
        event, text = getattr(record, "event", None), record.getMessage()
        if event == LogEvent.WORKFLOW_STARTED:
            view.is_run = True
        elif event == LogEvent.JOB_INFO:
            view.started(record.jobid, next(map(Path, record.log), None))
        elif event == LogEvent.JOB_FINISHED:
            view.finished(record.job_id)
        elif event == LogEvent.JOB_ERROR:
            view.failed(record.jobid, list(map(_bare, record.log)), record.rule_msg or self._exit)
            self._exit = None
        elif event == LogEvent.ERROR and "CalledProcessError" in text:  # The log has the cause.
            is_killed = re.search("SIGKILL|status 137", text)
            self._exit = "It was killed, perhaps for lack of memory." if is_killed else None
        elif record.levelno >= logging.WARNING:
            if not (view.failures and (event != LogEvent.ERROR or "At least one job" in text)):
                view.say(text.rstrip())
        elif not view.is_run and event is None:
            self._held.append(text)

    def close(self) -> None:
        view.end()
        while self._held and not view.is_run:
            view.say(self._held.pop(0))


def _bare(log: str) -> str:
    return log.removesuffix(" (check log file(s) for error details)")


def begin(record: logging.LogRecord) -> bool:
    """A plug-in hears of events later, on another thread, and by then the jobs have changed."""
    if getattr(record, "event", None) == LogEvent.RUN_INFO:
        jobs = Jobs.current.adapter.pending()
        trained = {job.wildcards["dataset"] for job in jobs.values() if job.stage == "training"}
        for name in sorted({name.partition("/")[0] for name in trained}):
            for warning in reports.too_little_data(plan_of(Jobs.current.project, name)):
                view.say(WARNING + warning, "yellow")
        if os.environ.get(QUIET):
            view.begin(Jobs.current.project, jobs, Jobs.current.adapter.local_cores)
    return True


def show_results(asked: Sequence[str]) -> None:
    project = Jobs.current.project
    targets = reports.default_targets(project) if set(asked) <= {"all"} else asked
    paths = [path for path in map(Path, targets) if path.exists()]
    for name in project.config.datasets:
        if (table := Path(f"results/tables/{name}.tsv")) in paths:
            for block in _summary(plan_of(project, name), table):
                print(f"\n{block}")
    if paths:
        more = [f"and {len(paths) - _MOST_PATHS} more"] * (len(paths) > _MOST_PATHS)
        print("\nUp to date:", *paths[:_MOST_PATHS], *more, sep="\n  ")


def _summary(plan: Plan, table: Path) -> Iterator[str]:
    """One split's scores, the bundle to take, whether they name a winner, and a few captions."""
    split = reports.shown_split(plan)
    yield format_table(table, split)
    # The table can be up to date after the files that it was made from have been deleted.
    scores = {name: Path(file) for name, file in score_files(plan).items()}
    if all(map(Path.exists, scores.values())):
        outside = reports.without_bundles(plan)
        for sentence in verdict(load_scored(scores), plan.catalog.size.videos, outside)[:2]:
            yield textwrap.fill(sentence, shutil.get_terminal_size((1000, 0)).columns)
    clips = Path(plan.clips_file(split))
    captions = {row: Path(plan.captions_file(row, split)) for row in plan.rows_of(split)}
    if all(map(Path.exists, (clips, *captions.values()))):
        yield format_captions(clips, captions, max(1, _SHOWN_CAPTIONS // len(captions)))
