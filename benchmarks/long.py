"""The time and memory of `vidcap caption`, with no options, on a long video.

    python -m benchmarks.long CAPTIONER MINUTES...

The video is one 854x480 clip of 10 s, over and over. Every part is described anew.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import real_data
from benchmarks.shots import repeated


def main(captioner: str, *lengths: str) -> None:
    data = real_data() or sys.exit("Set VIDCAP_TEST_DATA to the real clips.")
    with tempfile.TemporaryDirectory() as folder:
        for minutes in map(int, lengths):
            video = Path(folder, "a.mp4")
            repeated(min((data / "vatex" / "videos").iterdir()), video, 6 * minutes)
            began = time.perf_counter()
            run = subprocess.Popen([sys.executable, "-m", "vidcap", "caption", captioner, video])
            _, failed, usage = os.wait4(run.pid, 0)
            if failed:
                sys.exit(f"{captioner} failed.")
            taken = time.perf_counter() - began
            print(f"{minutes} minutes: {taken:.0f} s, {usage.ru_maxrss / 2**20:.1f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
