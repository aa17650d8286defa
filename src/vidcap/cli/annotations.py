"""`vidcap inspect`, and the options of every command that takes annotation files."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidcap.errors import VidcapError

if TYPE_CHECKING:
    from vidcap.config.annotations import Columns
    from vidcap.corpus.clips import Corpus

logger = logging.getLogger(__name__)

FormatOption = Annotated[
    str | None, typer.Option(help="The annotations' format, if it is not to be detected.")
]
ColumnsOption = Annotated[
    str | None,
    typer.Option(help="Which field holds what, as in '{video: clip, caption: data.text}'."),
]
BadRowsOption = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="The share of a file's rows that may be left out: 0.05."),
]


def inspect(
    files: Annotated[list[Path], typer.Argument(help="Annotations: files, folders or archives.")],
    columns: ColumnsOption = None,
    format: FormatOption = None,
    max_bad_rows: BadRowsOption = None,
) -> None:
    """Show how annotations are read: their layout, fields, splits and three clips."""
    from vidcap.corpus.summary import summary

    corpus = read_annotations(files, format, columns, max_bad_rows)
    typer.echo("\n".join(summary(corpus)))
    for warning in corpus.warnings:
        logger.warning("\nWarning: %s", warning)


def read_annotations(
    files: Sequence[Path], format: str | None, columns: str | None, max_bad_rows: float | None
) -> "Corpus":
    from vidcap.config.annotations import FORMATS, MAX_BAD_ROWS
    from vidcap.config.registry import allow_local_plugins
    from vidcap.corpus.read import read_corpus

    if format:
        allow_local_plugins()
    try:
        settings = None if format is None else FORMATS.validate(format)
    except ValueError as error:
        raise VidcapError(f"--format: {error}") from error
    share = MAX_BAD_ROWS if max_bad_rows is None else max_bad_rows
    return read_corpus(files, settings, parse_columns(columns, "--columns"), share)


def parse_columns(text: str | None, flag: str) -> "Columns | None":
    """A mapping as the config has it, with or without its braces; or `video=a,caption=b`."""
    from vidcap.config.annotations import Columns
    from vidcap.config.problems import Problems
    from vidcap.config.read import parse_yaml

    if text is None:
        return None
    text = text.strip("` ").removeprefix("columns:").strip()
    if not text.startswith("{"):
        text = "{" + re.sub(r"(^|,)\s*(\w+)\s*[=:]\s*", r"\1 \2: ", text) + "}"
    problems = Problems()
    columns = problems.validate(Columns, parse_yaml(text, flag), "")
    for key, problem in problems.found.items():
        raise VidcapError(f"{flag}, {key}: {problem}")
    return columns
