from typing import get_args

import numpy as np
import pytest

from benchmarks.camera import MOVES, filmed, judged, still
from tests.video.synthetic import slide, textured, write_frames
from vidcap.video.camera import Movement, movement
from vidcap.video.source import BadVideoError, Frames

WALL = textured(0)


def seen(frames, fps=6):
    return movement(Frames(frames, fps))


@pytest.mark.parametrize("move", [name for name in get_args(Movement) if name != "unclear"])
def test_each_movement(move):
    assert seen(filmed([WALL], move, np.random.default_rng(0)), 25) == move


def test_the_name_is_the_camera_s_and_not_the_picture_s():
    assert seen([WALL[:144, x : x + 256] for x in range(0, 48, 4)]) == "pan right"
    assert seen([WALL[y : y + 144, :256] for y in range(0, 48, 4)]) == "tilt down"
    assert seen([WALL[9 * n : -1 - 9 * n, 16 * n : -1 - 16 * n] for n in range(5)]) == "zoom in"


def with_subject(frames, step):
    """It covers a quarter of the picture, with more contrast than the rest."""
    subject = np.uint8(textured(1)[:96, :96] > 128) * 255
    frames = [frame.copy() for frame in frames]
    for number, frame in enumerate(frames):
        frame[24:120, 20 + step * number :][:, :96] = subject
    return frames


def test_a_subject_is_not_the_camera():
    assert seen(with_subject(slide(WALL, 0, 0), 5)) == "static"
    assert seen(with_subject(slide(WALL, 4, 0), 0)) == "pan right"  # As a logo, or if followed.
    assert seen(with_subject(slide(WALL * 0, 0, 0), 5)) == "unclear"


@pytest.mark.parametrize(
    "frames",
    [
        slide(WALL, 3, 3),
        slide(WALL, 4, 0) + slide(WALL, 4, 0)[::-1],
        slide(WALL, 4, 0) + slide(textured(1), 0, 0),
        [textured(seed)[:144, :256] for seed in range(3) for _ in range(10)],
        list(np.random.default_rng(0).integers(0, 256, (12, 144, 256, 3), np.uint8)),
        slide(WALL * 0, 0, 0),
        slide(WALL, 0, 0)[:1],
        [WALL[:4, :4]] * 12,
    ],
    ids=["diagonal", "and back", "two shots", "slow", "noise", "blank", "one frame", "tiny"],
)
def test_unclear_is_better_than_a_guess(frames):
    assert seen(frames) == "unclear"


def test_shots_that_agree_and_a_slow_video():
    assert seen(slide(WALL, 0, 0) + slide(textured(1), 0, 0)) == "static"
    assert seen(slide(WALL, 4, 0), fps=2) == "pan right"


def test_a_segment_of_a_file_and_a_broken_file(tmp_path):
    path = write_frames(tmp_path / "a.mp4", slide(WALL, 4, 0) + slide(WALL, 0, 4)[::-1], 6)
    assert (movement(path, 0, 3), movement(path, 3)) == ("pan right", "tilt up")
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(BadVideoError, match="truncated"):
        movement(path)


@pytest.mark.slow
def test_movements_made_from_real_stills(real_data):
    pairs = [*judged(map(still, sorted((real_data / "msvd" / "videos").iterdir())), MOVES)]
    assert np.mean([true == found for true, found in pairs]) >= 0.95
