"""Where a job's messages go: to its log, and to the terminal or the view of a quiet run."""

import io
import logging
import os
import sys
from pathlib import Path
from typing import TextIO

QUIET = "VIDCAP_QUIET"  # If this variable is set, a job writes nothing to the terminal.
WARNING = "Warning: "  # Starts the lines of a log that the user has to see.


def progress_file(log: Path) -> Path:
    """Holds the latest drawing of a running job's progress bar."""
    return log.with_suffix(".progress")


def start_logging(path: Path, label: str) -> None:
    os.environ.setdefault("TQDM_MININTERVAL", "30")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    log = path.open("a", encoding="utf-8", errors="backslashreplace", buffering=1)
    if os.environ.get(QUIET):
        for descriptor in (1, 2):  # Prints, and what C libraries and child processes write.
            os.dup2(log.fileno(), descriptor)
        sys.stderr = _Quiet(log, progress_file(path))
    else:
        sys.stderr = _Tee(sys.stderr, log, label)
    logging.basicConfig(stream=sys.stderr, force=True)
    logging.root.handlers[0].setFormatter(_Formatter())
    logging.getLogger("vidcap").setLevel(logging.INFO)


class _Tee(io.TextIOBase):
    """Writes whole lines to the log, and to the terminal under the job's label."""

    def __init__(self, terminal: TextIO, log: TextIO, label: str) -> None:
        self._terminal, self._log, self._label, self._rest = terminal, log, label, ""

    def write(self, text: str) -> int:
        # A progress bar starts each drawing with a carriage return, and never ends it.
        whole = self._rest + (f"{text}\n" if text.startswith("\r") else text)
        *lines, self._rest = whole.replace("\r", "\n").split("\n")
        for line in filter(str.strip, lines):
            print(f"[{self._label}] {line}", file=self._terminal, flush=True)
            print(line, file=self._log)
        return len(text)


class _Quiet(io.TextIOBase):
    """Writes to the log. It passes for a terminal, to get progress bars for the view of the run."""

    def __init__(self, log: TextIO, progress: Path) -> None:
        self._log, self._progress = log, progress

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if text.startswith("\r"):
            self._progress.write_text(text.strip(), "utf-8", "backslashreplace")
        else:
            self._log.write(text)
        return len(text)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        return WARNING + text.removeprefix(WARNING) if record.levelno >= logging.WARNING else text
