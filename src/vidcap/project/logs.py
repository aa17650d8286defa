"""What jobs and the view of a quiet run agree on."""

from pathlib import Path

QUIET = "VIDCAP_QUIET"  # If this variable is set, a job writes nothing to the terminal.
WARNING = "Warning: "  # Starts the lines of a log that the user has to see.


def progress_file(log: Path) -> Path:
    """Holds the latest drawing of a running job's progress bar."""
    return log.with_suffix(".progress")
