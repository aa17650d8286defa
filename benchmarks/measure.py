"""What every benchmark shares: its result row, a timer, and where the real data is."""

import os
import re
import subprocess
import tarfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

ROOT = Path(__file__).parents[1]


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


def check_out(release: str, folder: Path) -> bool:
    archive = subprocess.run(["git", "archive", release], cwd=ROOT, capture_output=True)
    if archive.returncode:
        print(f"A row is left out: it needs a git clone that has the commit {release}.")
        return False
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    return True


def require(agrees: bool, message: str) -> None:
    if not agrees:
        raise SystemExit(f"The two sides disagree: {message}")
