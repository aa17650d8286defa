"""`vidcap run`: Snakemake, with a quiet view of the run and its results at the end."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr
from pathlib import Path
from typing import Any

from vidcap import snakefile
from vidcap.cli.project import config_files, snakemake_arguments
from vidcap.errors import VidcapError


def run() -> None:
    """Run the workflow here. Takes targets and any of Snakemake's options.

    Without a target, it builds the table, report and bundles of each dataset in vidcap.yaml.
    `--verbose` shows all that Snakemake and the jobs print. `--config a.b=c` changes a setting.
    """
    from snakemake.cli import args_to_api
    from snakemake.exceptions import print_exception
    from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry

    from vidcap.cli import view as plugin
    from vidcap.cli.view import begin, show_results, view
    from vidcap.project.logs import QUIET

    arguments = sys.argv[sys.argv.index("run") + 1 :]  # As typed: the parser would drop a "--".
    if is_verbose := "--verbose" in arguments:
        arguments.remove("--verbose")  # A second one reaches Snakemake.
    logging.getLogger("snakemake").propagate = False  # It has handlers of its own.
    LoggerPluginRegistry().register_plugin("snakemake_logger_plugin_vidcap", plugin)
    try:
        parser, options = _parse(arguments, is_verbose)
        has_own_output = options.dryrun or options.quiet is not None or options.logger
        is_ours = Path(options.snakefile) == Path(snakefile())
        if is_quiet := is_ours and not (is_verbose or has_own_output):
            os.environ[QUIET], options.logger = "1", ["vidcap"]
            os.environ.setdefault("TQDM_MININTERVAL", "1")
        if is_ours and not options.dryrun:
            logging.getLogger("snakemake.logging").addFilter(begin)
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
            show_results(options.targets)


def _parse(arguments: Sequence[str], is_verbose: bool) -> tuple[Any, Any]:
    from snakemake.cli import parse_args

    arguments, overrides = _with_overrides(arguments)
    said = io.StringIO()
    try:
        with redirect_stderr(said):
            parser, options = parse_args(snakemake_arguments(arguments))
    finally:
        lines = said.getvalue().splitlines(keepends=True)
        sys.stderr.writelines(x for x in lines if is_verbose or not x.startswith("Using workflow"))
    if overrides:
        options.config, options.configfile = [], config_files(options.configfile, overrides)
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
