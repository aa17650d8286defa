from pathlib import Path

import pytest

from tests.video.faults import python
from tests.video.synthetic import write_video

JOB = """
import sys
from pathlib import Path
from tests.features.plugins import plugin
from tests.video.synthetic import source
from vidcap.features.encoder import VideoEncoder
from vidcap.features.extract import extract_features
from vidcap.video.store import decode_videos

for path in map(Path, sys.argv[1:]):
    frames, rows = path.with_suffix(".frames"), path.with_suffix(".rows")
    settings = plugin("Numbers", sampling="even")
    assert not decode_videos([source(path)], frames, 3)
    assert not extract_features([source(path)], frames, rows, settings, "cpu")
    VideoEncoder(settings, "cpu")(path)
    VideoEncoder(plugin("Ends", frames=None), "cpu")(path)
    print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads Linux's peak memory")
def test_long_and_large_videos_run_in_bounded_memory(tmp_path):
    short = write_video(tmp_path / "short.mp4")
    hour = write_video(tmp_path / "hour.mp4", 3600, 1, size=(192, 144), codec="mpeg4")
    large = write_video(tmp_path / "4k.mp4", 40, 3, size=(3840, 2160), codec="mpeg4")
    process = python(JOB, short, hour, large)
    before, after_hour, after_large = (int(kb) / 1000 for kb in process.communicate()[0].split())
    print(f"Peak MB: {before:.0f}, {after_hour:.0f}, {after_large:.0f}")
    assert after_hour - before < 100  # Its sampled frames are 900 MB.
    assert after_large - before < 300  # Its frames are 500 MB.


SHOTS = """
import sys
from pathlib import Path
from tests.features.plugins import plugin
from vidcap.features.encoder import VideoEncoder, encode_clips
from vidcap.video.shots import shots

encoders = {"": VideoEncoder(plugin("Numbers", frames=4, sampling="even"), "cpu")}
for path in map(Path, sys.argv[1:]):
    found = encode_clips(encoders, shots(path, fps=3, short_side=384))
    assert sum(len(shot.sets) for shot in found) > 5
    print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads Linux's peak memory")
def test_shots_of_a_video_ten_times_as_long_take_the_same_memory(tmp_path):
    videos = [
        write_video(tmp_path / f"{seconds}.mp4", seconds, 1, size=(320, 240), codec="mpeg4")
        for seconds in (200, 2000)
    ]
    short, long = (int(kb) / 1000 for kb in python(SHOTS, *videos).communicate()[0].split())
    print(f"Peak MB: {short:.0f}, {long:.0f}")
    assert long < 1.2 * short  # Its sampled frames are 1,400 MB.
