"""`vidcap run`: Snakemake, with a quiet view of the run and its results at the end."""

import io
import logging
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import chdir, redirect_stderr
from pathlib import Path
from typing import Any

from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import print_exception
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

from vidcap.cli import view as plugin
from vidcap.cli.dry_run import override_files, snakemake_arguments
from vidcap.cli.view import view
from vidcap.errors import VidcapError
from vidcap.project import reports
from vidcap.project.jobs import Jobs
from vidcap.project.logs import QUIET, WARNING
from vidcap.project.plan import Plan, plan_of
from vidcap.project.project import ROOT, Project
from vidcap.project.scores import score_files
from vidcap.report.preview import format_captions, format_table
from vidcap.report.tables import load_scored
from vidcap.report.verdict import verdict

_MOST_PATHS, _SHOWN_CAPTIONS = 12, 8


def run(arguments: Sequence[str]) -> None:
    """`--verbose` is ours. A second one reaches Snakemake."""
    arguments, is_verbose = list(arguments), "--verbose" in arguments
    if is_verbose:
        arguments.remove("--verbose")
    logging.getLogger("snakemake").propagate = False  # It has handlers of its own.
    LoggerPluginRegistry().register_plugin("snakemake_logger_plugin_vidcap", plugin)
    try:
        parser, options = _parse(arguments, is_verbose)
        has_own_output = options.dryrun or options.quiet is not None or options.logger
        is_ours = Path(options.snakefile) == ROOT / "Snakefile"
        if is_quiet := is_ours and not (is_verbose or has_own_output):
            os.environ[QUIET], options.logger = "1", ["vidcap"]
            os.environ.setdefault("TQDM_MININTERVAL", "1")
        if is_ours and not options.dryrun:
            logging.getLogger("snakemake.logging").addFilter(_begin)
        succeeded = args_to_api(options, parser)
    except VidcapError:
        raise
    except Exception as error:
        print_exception(error)
        succeeded = False
    finally:
        view.end()
    if not succeeded:
        if view.has_begun:
            view.say("The run has stopped. The same command goes on from what has finished.")
        sys.exit(1)
    if is_quiet and view.is_run:
        with chdir(options.directory or "."):
            _show_results(Jobs.current.project, options.targets)


def _parse(arguments: Sequence[str], is_verbose: bool) -> tuple[Any, Any]:
    arguments, overrides = _with_overrides(arguments)
    said = io.StringIO()
    try:
        with redirect_stderr(said):
            parser, options = parse_args(snakemake_arguments(arguments))
    finally:
        lines = said.getvalue().splitlines(keepends=True)
        sys.stderr.writelines(x for x in lines if is_verbose or not x.startswith("Using workflow"))
    if overrides:  # As a file, they also reach the jobs on a cluster.
        options.config = []
        options.configfile = [*(options.configfile or []), *override_files(overrides)]
    return parser, options


def _with_overrides(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """The arguments, with each KEY=VALUE tied to a --config of its own; and those entries.

    Snakemake refuses a dotted key, heeds only the last --config, and takes a target for an entry.
    """
    tied, follows_config = [], False
    for argument in arguments:
        if argument in ("--config", "-C"):
            tied.append("--config=")
            follows_config = True
        elif follows_config and tied[-1] == "--config=":
            tied[-1] += argument
        elif follows_config and "=" in argument and not argument.startswith("-"):
            tied.append(f"--config={argument}")
        else:
            follows_config = False
            tied.append(argument)
    return tied, [x.removeprefix("--config=") for x in tied if x.startswith("--config=")]


def _begin(record: logging.LogRecord) -> bool:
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


def _show_results(project: Project, asked: Sequence[str]) -> None:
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
    """One split's scores, whether they name a winner, and a few captions."""
    split = reports.shown_split(plan)
    yield format_table(table, split)
    # The table can be up to date after the files that it was made from have been deleted.
    scores = {name: Path(file) for name, file in score_files(plan).items()}
    if all(map(Path.exists, scores.values())):
        for sentence in verdict(load_scored(scores), plan.catalog.size.videos)[:1]:
            yield textwrap.fill(sentence, shutil.get_terminal_size((1000, 0)).columns)
    clips = Path(plan.clips_file(split))
    captions = {row: Path(plan.captions_file(row, split)) for row in plan.rows_of(split)}
    if all(map(Path.exists, (clips, *captions.values()))):
        yield format_captions(clips, captions, max(1, _SHOWN_CAPTIONS // len(captions)))
