"""The entry point. Commands import what they need when they run, so that --help is quick."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

from vidcap import __version__
from vidcap.cli.annotations import inspect
from vidcap.cli.caption import caption
from vidcap.cli.check import check
from vidcap.cli.clean import clean
from vidcap.cli.export import export
from vidcap.cli.init import init
from vidcap.cli.keep import keep
from vidcap.cli.run import run
from vidcap.cli.score import score
from vidcap.cli.search import search
from vidcap.cli.settings import settings
from vidcap.cli.table import table
from vidcap.errors import VidcapError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    caption,
    search,
    init,
    check,
    run,
    settings,
    table,
    score,
    inspect,
    export,
    keep,
    clean,
):
    # What `run` doesn't know is Snakemake's.
    context = dict.fromkeys(("allow_extra_args", "ignore_unknown_options"), command is run)
    app.command(context_settings=context)(command)


@app.callback(invoke_without_command=True)
def options(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    """Video captioning, from raw videos to trained captioners and a results table."""
    if version:
        print(f"vidcap {__version__}")


def _leave_ascii() -> None:
    """In a strict C locale, Python can neither print a caption's accents nor open such a file."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    _leave_ascii()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("vidcap").setLevel(logging.INFO)
    try:
        app(prog_name="vidcap")
    except VidcapError as error:
        sys.exit(f"vidcap: {error}")
    except OSError as error:  # Such as a folder that may not be written to.
        sys.exit(f"vidcap: {error.filename or 'error'}: {error.strerror or error}")
