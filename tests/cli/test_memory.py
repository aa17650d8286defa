"""Ten times the files, or ten times a video's length, takes about the same memory."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.bundle.parts import calibrated_bundle
from tests.features.plugins import plugin
from tests.video.synthetic import scene, write_frames

pytestmark = pytest.mark.slow
MEASURED = """
import atexit
from benchmarks.measure import peak_megabytes
from vidcap.cli.main import main
atexit.register(lambda: print(peak_megabytes()))
main()
"""


def film(path, seconds):
    frames = [
        frame for seed in range(min(seconds // 5, 6)) for frame in scene(seed, 25, (320, 180))
    ]
    return write_frames(path, frames * max(1, seconds // 30), rate=5)


def peak(bundle, videos, *options):
    output = videos.with_suffix(".jsonl")
    arguments = ["caption", bundle, videos, "--jsonl", output, "--trust-code", *options]
    command = [sys.executable, "-c", MEASURED, *arguments]
    megabytes = float(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    print(f"{videos.name}: {megabytes:.0f} MB")
    return megabytes


@pytest.fixture
def bundle(tmp_path):
    return calibrated_bundle(tmp_path, plugin("Numbers", frames=4, sampling="even"), 2)


def test_ten_times_the_files(bundle, tmp_path):
    clip = film(tmp_path / "clip.mp4", 5)
    for count in (40, 400):
        (tmp_path / f"{count} files").mkdir()
        for number in range(count):
            shutil.copy(clip, tmp_path / f"{count} files" / f"{number}.mp4")
    assert peak(bundle, tmp_path / "400 files") < 1.2 * peak(bundle, tmp_path / "40 files")


def test_ten_times_the_length(bundle, tmp_path):
    short, long = (film(tmp_path / f"{minutes} min.mp4", 60 * minutes) for minutes in (2, 20))
    assert peak(bundle, long, "--shots") < 1.2 * peak(bundle, short, "--shots")
