import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.shots import blended, dissolve, fade, measure, msvd_clips, single_shots, wipe
from tests.video.synthetic import scene, write_frames
from vidcap.errors import VidcapError
from vidcap.video.faults import fault
from vidcap.video.picture import Geometry
from vidcap.video.reader import sample_frames
from vidcap.video.shots import shots

WHITE = np.full((64, 96, 3), 255, np.uint8)


def spans(path, *segment, **options):
    return [(shot.start, shot.end) for shot in shots(path, *segment, **options)]


def test_shots_start_at_the_cuts_and_bring_their_frames(tmp_path):
    path = write_frames(tmp_path / "a.mp4", scene(0, 25) + scene(1, 31) + scene(2, 20))
    assert spans(path) == [(0, 2.5), (2.5, 5.6), (5.6, 7.6)]
    assert spans(path, 1, 7) == [(1, 2.5), (2.5, 5.6), (5.6, 7)]
    found = list(shots(path, fps=3))
    assert [len(shot.frames.images) for shot in found] == [8, 9, 6]
    sampled = [p.rgb(frame) for p, frame in sample_frames(path, 3, None, None, Geometry.capped)]
    assert np.array_equal([image for shot in found for image in shot.frames.images], sampled)


@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_flash_is_no_cut(tmp_path, length):
    frames = scene(0, 60)
    frames[25 : 25 + length] = [WHITE] * length
    assert spans(write_frames(tmp_path / "a.mp4", frames)) == [(0, 6)]


@pytest.mark.parametrize("blend", [dissolve, wipe, fade])
@pytest.mark.parametrize("length", [6, 20])
def test_a_gradual_change_is_one_cut_near_its_middle(tmp_path, blend, length):
    old, new = scene(0, 40 + length), scene(1, 40 + length)
    frames = old[:40] + blended(old[40:], new[:length], blend) + new[length:]
    (_, cut), _ = spans(write_frames(tmp_path / "a.mp4", frames))
    assert cut == pytest.approx(4 + length / 20, abs=0.5)


@pytest.mark.parametrize(
    "frames",
    [
        scene(0, 480)[::6],
        [
            (frame * min(1, n / 15, (79 - n) / 15)).astype("u1")
            for n, frame in enumerate(scene(0, 80))
        ],
        [
            (frame * np.interp(n, [30, 45], [1, 0.5])).astype("u1")
            for n, frame in enumerate(scene(0, 80))
        ],
    ],
    ids=["a fast pan", "fading in and out", "the light dims"],
)
def test_a_change_within_a_scene_is_no_cut(tmp_path, frames):
    assert spans(write_frames(tmp_path / "a.mp4", frames)) == [(0, 8)]


@pytest.mark.parametrize("held", [5, 10, 20])
def test_a_slow_video_whose_frames_repeat_is_cut_only_between_scenes(tmp_path, held):
    steps = scene(0, 640)[::16][: 100 // held] + scene(1, 640)[::16][: 100 // held]
    path = write_frames(tmp_path / "a.mp4", [frame for frame in steps for _ in range(held)])
    assert spans(path) == [(0, 10), (10, 20)]


def test_slides_are_shots(tmp_path):
    path = write_frames(tmp_path / "a.mp4", [scene(n // 30, 1)[0] for n in range(90)])
    assert spans(path) == [(0, 3), (3, 6), (6, 9)]


def test_short_shots_join_a_neighbour(tmp_path):
    parts = scene(0, 5) + scene(1, 25) + scene(2, 5) + scene(3, 25) + scene(4, 5)
    assert spans(write_frames(tmp_path / "a.mp4", parts)) == [(0, 3), (3, 6.5)]


def test_a_long_shot_is_split_before_it_ends(tmp_path):
    path = write_frames(tmp_path / "a.mkv", scene(0, 305))
    found = spans(path, longest=4)
    assert found[0][0] == 0 and found[-1][1] == 30.5
    assert all(a[1] == b[0] for a, b in pairwise(found))
    assert all(2 <= end - start <= 4 for start, end in found)

    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    early = shots(path, longest=4)
    assert next(early).end == 4
    with pytest.raises(VidcapError, match="truncated"):
        list(early)


def test_a_very_long_shot_is_not_held_in_memory(tmp_path):
    path = write_frames(tmp_path / "a.mp4", scene(0, 5) + scene(1, 400) + scene(2, 5), rate=2)
    spans(path, 0, 1)  # Imports.
    tracemalloc.start()
    found = [(shot.end, shot.frames) for shot in shots(path, longest=600, fps=6)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    lengths = [(end, frames and len(frames.images)) for end, frames in found]
    assert lengths == [(2.5, 15), (202.5, None), (205, 15)]
    assert peak < 400 * WHITE.nbytes  # The shot has 1,200 such frames.


def test_lengths_that_cannot_be_met(tmp_path):
    with pytest.raises(VidcapError, match="at least twice"):
        spans(tmp_path / "a.mp4", shortest=3, longest=4)


NOISE = list(np.random.default_rng(0).integers(0, 256, (20, 64, 96, 3), np.uint8))


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([WHITE] * 20, "blank"),
        ([WHITE * 0] * 10 + [WHITE] * 10, "blank"),
        ([WHITE * np.uint8([0, 0, 1])] * 20, "blank"),
        (NOISE, "noise"),
        (scene(0, 1) * 20, None),
        (scene(0, 1), None),
        (scene(0, 20), None),
        ([WHITE * 0] * 10 + scene(0, 10), None),
    ],
)
def test_videos_that_show_nothing(tmp_path, frames, expected):
    sampled = sample_frames(
        write_frames(tmp_path / "a.mp4", frames), 3, None, None, Geometry.capped
    )
    assert fault([painter.rgb(frame) for painter, frame in sampled]) == expected


@pytest.mark.slow
@pytest.mark.parametrize("blend", [None, dissolve, wipe, fade])
def test_real_clips_joined_into_one_video(real_data, blend):
    found, joins, false, cuts = measure([*single_shots(msvd_clips(real_data))], blend)
    assert found >= 0.85 * joins and false <= 0.05 * cuts
