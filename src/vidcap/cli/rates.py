"""How fast this machine is, for estimates. Rates are in CPU time, so that its load is no matter."""

import io
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from vidcap.errors import VidcapError
from vidcap.files.digests import digest
from vidcap.files.formats import read_json, write_json
from vidcap.video.sampling import choose
from vidcap.video.source import BadVideoError, Source

_SAMPLED_CLIPS, _SAMPLED_SECONDS = 5, 6.0


@dataclass(frozen=True)
class Rates:
    start: float  # Seconds to import PyTorch: the unit of all work that is mostly Python's.
    cpu: dict[str, float]  # Operations a second on one core, in each precision that it has.
    gpu: float | None


@dataclass(frozen=True)
class Footage:
    """A dataset's average clip. The defaults are those of the demo's."""

    length: float = 3  # Seconds.
    decoding: float = 0.03  # Seconds of work.
    stored: float = 30_000  # Bytes of frames.


@cache
def machine_rates(device: str) -> Rates:
    """Measured once, in a few seconds, and kept in the user's cache folder."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "vidcap"
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
    path = (
        folder / f"rates-{digest([platform.node(), metadata.version('torch'), device, gpus])}.json"
    )
    with suppress(OSError, VidcapError, TypeError):
        return Rates(**read_json(path))
    command = [sys.executable, "-P", "-m", __name__, device]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise VidcapError(done.stderr.strip().rpartition("\n")[2].rpartition("Error: ")[2])
    measured = json.loads(done.stdout)
    with suppress(OSError, VidcapError):  # Then it is measured again.
        write_json(path, measured)
    return Rates(**measured)


def sample_footage(sources: Sequence[Source], fps: float) -> Footage:
    """From the first seconds of a few clips."""
    from vidcap.video.compressed import compress
    from vidcap.video.reader import duration

    found = []
    for source in (sources[index] for index in choose(len(sources), _SAMPLED_CLIPS, "even")):
        with suppress(BadVideoError):
            start, frames = source.start or 0, io.BytesIO()
            length = duration(source.path, source.end, fps) - start
            part, before = min(length, _SAMPLED_SECONDS), time.thread_time()
            compress(source.path, fps, start, start + part, frames)
            seconds = time.thread_time() - before
            found.append((length, seconds * length / part, frames.tell() * length / part))
    return Footage(*(sum(column) / len(found) for column in zip(*found, strict=True)))


def _measure(device_name: str) -> dict[str, object]:
    import torch

    start = time.process_time()

    from vidcap.features.precision import fastest
    from vidcap.files.devices import choose_device

    def rate(device: torch.device, precision: str, size: int) -> float:
        matrix = torch.ones(size, size, dtype=getattr(torch, precision), device=device)
        product = torch._int_mm if precision == "int8" else torch.mm
        clock, times = time.process_time if device.type == "cpu" else time.perf_counter, []
        for _ in range(5):
            before = clock()
            product(matrix, matrix.T)[0, 0].item()
            times.append(clock() - before)
        return 2 * size**3 / min(times)

    cpu, device = torch.device("cpu"), choose_device(device_name)
    return {
        "start": start,
        "cpu": {precision: rate(cpu, precision, 1024) for precision in ("float32", fastest(cpu))},
        "gpu": None if device == cpu else rate(device, fastest(device), 4096),
    }


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1])))
