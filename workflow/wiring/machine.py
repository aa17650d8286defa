"""What this machine has."""

import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # A container may be allowed fewer than it sees.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores or 1, -(-quota // period))
    return cores or 1
