"""What every benchmark shares: its result row, a timer, and where the real data is."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    baseline: float
    unit: str
    flops: float | None = None  # Arithmetic that our side does in a second, for network stages.
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes() -> float:
    """Not from getrusage, whose figure a new process inherits from its parent."""
    (peak,) = re.findall(r"VmHWM:\s+(\d+) kB", Path("/proc/self/status").read_text())
    return int(peak) / 1024


def real_data() -> Path | None:
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VIDCAP_TEST_DATA", default))
    return folder if folder.is_dir() else None


def require(agrees: bool, message: str) -> None:
    if not agrees:
        raise SystemExit(f"The two sides disagree: {message}")
