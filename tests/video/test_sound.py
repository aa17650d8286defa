"""Sound and subtitle tracks, on the frames' clock."""

import numpy as np
import pytest

from tests.video.talking import tone, write_talk
from vidcap.video.sound import RATE, sound, subtitle_track
from vidcap.video.source import BadVideoError


def loud(path):
    """The times at which sound starts and stops."""
    samples = np.concatenate([*sound(path), np.zeros(RATE)])
    steps = samples[: len(samples) // 160 * 160].reshape(-1, 160).std(1) > 0.02
    return list(np.flatnonzero(np.diff(steps, prepend=False)) / 100)


@pytest.mark.parametrize(
    ("name", "options", "times"),
    [
        ("a.mp4", {"sounds": {0: tone(1, before=2)}}, [2, 3]),
        ("late.mp4", {"sounds": {2: tone(1)}}, [2, 3]),
        ("late.mkv", {"sounds": {2: tone(1)}, "rate": 44_100}, [2, 3]),
        ("gap.mkv", {"sounds": {0: tone(1), 4: tone(1)}}, [0, 1, 4, 5]),
        ("six.mkv", {"sounds": {1: tone(1)}, "layout": "5.1", "codec": "ac3"}, [1, 2]),
        ("six.mov", {"sounds": {1: tone(1)}, "layout": "5.1", "codec": "pcm_s16le"}, [1, 2]),
        ("clock.ts", {"sounds": {102: tone(1)}, "picture": 100}, [2, 3]),
        ("gap.ts", {"sounds": {0: tone(1), 14: tone(1)}, "seconds": 16}, [0, 1, 14, 15]),
        ("picture_late.mkv", {"sounds": {0: tone(1, before=1)}, "picture": 2}, [1, 2]),
    ],
)
def test_sound_is_heard_when_a_player_plays_it(tmp_path, name, options, times):
    assert loud(write_talk(tmp_path / name, **options)) == pytest.approx(times, abs=0.08)


def test_no_track_gives_nothing_and_no_video_an_error(tmp_path):
    path = write_talk(tmp_path / "a.mp4")
    assert [*sound(path), *subtitle_track(path)] == []
    path.write_text("not a video")
    with pytest.raises(BadVideoError, match=r"a\.mp4"):
        list(sound(path))


def test_a_subtitle_track_gives_plain_lines(tmp_path):
    path = write_talk(tmp_path / "a.mkv", cues={1: "Well, <i>café</i>\nor tea?", 3: "Tea."})
    assert list(subtitle_track(path)) == [
        (1, 2, ["Well, café", "or tea?"]),
        (3, 4, ["Tea."]),
    ]
