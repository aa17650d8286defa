"""The split that a hash gives videos that state none."""

from collections import Counter, defaultdict

import pytest

from tests.corpus.files import delimited, read
from vidcap.corpus.folds import fold
from vidcap.corpus.splits import hashed_split

CAMERAS = ("front", "wrist", "exterior_1")


def corpus_of(tmp_path, names, split=lambda name: ""):
    rows = [(name, "a dog runs", split(name)) for name in names]
    return read(tmp_path / "a.csv", delimited([("video", "caption", "split"), *rows]))


def splits_by_episode(corpus, episodes):
    found = defaultdict(set)
    for clip in corpus.clips:
        found[episodes[clip.video]].add(clip.split)
    return found


@pytest.mark.parametrize(
    ("layout", "cameras"),
    [
        ("episode{n}/{camera}.mp4", CAMERAS),
        ("episode{n}/{camera}.mp4", ["video"]),
        ("data/lab/episode{n}/recordings/MP4/{camera}.mp4", ["18026681", "22008760"]),
        ("episode{n}/{camera}/rgb.mp4", ["kinect", "gopro"]),
        ("{camera}/episode{n}/rgb.mp4", CAMERAS),
        ("{camera}/episode{n}.mp4", CAMERAS),
        ("day{tens}/take{units}/{camera}.mp4", CAMERAS),
    ],
)
def test_an_episodes_cameras_share_a_split(tmp_path, layout, cameras):
    episodes = {
        layout.format(n=n, camera=camera, tens=n // 10, units=n % 10): n
        for n in range(300)
        for camera in cameras
    }
    found = splits_by_episode(corpus_of(tmp_path, episodes), episodes)
    assert {len(splits) for splits in found.values()} == {1}
    counts = Counter(split for (split,) in found.values())
    assert [counts[split] / 300 for split in ("train", "val", "test")] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.05
    )


def test_more_episodes_move_none(tmp_path):
    def splits(count):
        names = [f"episode{n}/{camera}.mp4" for n in range(count) for camera in CAMERAS]
        return {clip.video: clip.group for clip in corpus_of(tmp_path, names).clips}

    assert splits(2).items() < splits(6).items() < splits(90).items()


@pytest.mark.parametrize(
    "names",
    [
        [f"clip{n}.mp4" for n in range(200)],
        [f"clips/cam_{n}.mp4" for n in range(200)],
        [f"day{n // 3}/clip{n}.mp4" for n in range(200)],
        [f"{kind}/{n}.mp4" for kind in "abcdefgh" for n in range(50)],
        [*(f"clip{n}.mp4" for n in range(200)), "may/intro.mp4", "june/intro.mp4"],
    ],
    ids=lambda names: names[-1],
)
def test_names_that_tell_videos_apart_are_what_is_hashed(tmp_path, names):
    corpus = corpus_of(tmp_path, names)
    for clip in corpus.clips:
        name = clip.video.rpartition("/")[2].removesuffix(".mp4")
        assert (clip.group, clip.split) == (name, hashed_split(name))
    assert corpus.warnings == ()


EPISODES = {f"episode{n}/{camera}.mp4": n for n in range(60) for camera in CAMERAS}


def test_validation_is_lent_by_episode(tmp_path):
    corpus = corpus_of(tmp_path, EPISODES, lambda name: "test" if EPISODES[name] < 5 else "train")
    assert {len(splits) for splits in splits_by_episode(corpus, EPISODES).values()} == {1}
    assert 0 < len(corpus.split("val")) < 40


def test_stated_splits_stay_as_they_are_and_folds_go_by_episode(tmp_path):
    corpus = corpus_of(tmp_path, EPISODES, lambda name: "val" if EPISODES[name] < 5 else "train")
    assert ({clip.group for clip in corpus.clips}, corpus.warnings) == (set(CAMERAS), ())
    held_out = fold(corpus, 0, 5)
    assert {len(splits) for splits in splits_by_episode(held_out, EPISODES).values()} == {1}
    assert len(held_out.split("test")) == 36
