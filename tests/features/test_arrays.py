"""Features in the files that people distribute them in."""

import csv
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.torch
import torch

from tests.features.test_imported import ROWS, clip, imported
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.imported import feature_files, read_feature_array

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
VIDEOS = {"video1": ROWS + 1, "video10": ROWS[:5] + 10, "a_b": ROWS + 100}
CLIPS = [clip(name) for name in sorted(VIDEOS)]
STACK = np.stack([np.pad(rows, [(0, 9 - len(rows)), (0, 0)]) for rows in VIDEOS.values()])


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def holds_the_videos(tmp_path, path):
    file = imported(tmp_path, path, CLIPS)
    return all(np.array_equal(file.read(name), rows) for name, rows in VIDEOS.items())


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "f").mkdir()
    return tmp_path / "f"


@pytest.mark.parametrize("case", EXPECTED)
def test_files_as_people_have_them(tmp_path, case):
    right, rows = EXPECTED[case]["right"], (INPUTS / case / "captions.csv").read_text().splitlines()
    clips = [clip(row["video"]) for row in csv.DictReader(rows)]
    file = imported(tmp_path, INPUTS / case / EXPECTED[case]["files"][0], clips)
    shapes = [file.read(id).shape for id in file.ids]
    assert shapes == [(right["rows"], right["width"])] * right["clips"]
    assert file.read(right["example"]["id"])[:, 0].tolist() == right["example"]["first_column"]


WRITERS = {
    ".npz": lambda path, rows: np.savez(path, fps=25, times=rows[:, 0], clip=rows),
    ".pt": lambda path, rows: torch.save(torch.tensor(rows).bfloat16().requires_grad_(), path),
    ".pth": lambda path, rows: torch.save({"features": list(torch.tensor(rows)), "id": "x"}, path),
    ".safetensors": lambda path, rows: safetensors.torch.save_file({"x": torch.tensor(rows)}, path),
    ".h5": lambda path, rows: hdf5(path, features=rows),
    ".mp4_i3d-rgb.npy": np.save,
    ".resnet_152.npz": np.savez,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_a_file_for_each_video(tmp_path, folder, ending):
    for name, rows in VIDEOS.items():
        WRITERS[ending](folder / f"{name}{ending}", rows)
        np.save(folder / f"{name}_timestamps_ms.npy", rows[:, 0])
    assert holds_the_videos(tmp_path, folder)
    assert feature_files(CLIPS, folder) == [folder / f"{each.video}{ending}" for each in CLIPS]
    alone, _ = read_feature_array(folder / f"a_b{ending}", FeatureSettings(path=""))
    assert np.array_equal(alone, VIDEOS["a_b"])
    archive = Path(shutil.make_archive(tmp_path / "zips" / "all", "zip", folder))
    assert holds_the_videos(tmp_path, archive) and holds_the_videos(tmp_path, archive.parent)
    assert feature_files(CLIPS, archive.parent) == [archive]


def bare_stack(path):
    np.save(path, STACK)
    path.with_name("video_ids.txt").write_text("\r\n".join(VIDEOS) + "\r\n")


COLLECTIONS = {
    "keyed.npz": lambda path: np.savez(path, **VIDEOS),
    "keyed.pt": lambda path: torch.save({k: torch.tensor(v) for k, v in VIDEOS.items()}, path),
    "stacked.npz": lambda path: np.savez(
        path, x=STACK, video_names=list(VIDEOS), mask=STACK[..., 0]
    ),
    "stacked.pt": lambda path: torch.save({"vids": list(VIDEOS), "x": torch.tensor(STACK)}, path),
    "stacked.h5": lambda path: hdf5(
        path, **{"val/x": STACK, "val/ids": [f"{v}.mp4" for v in VIDEOS]}
    ),
    "rows.h5": lambda path: hdf5(
        path, x=np.concatenate([*VIDEOS.values()]), id=[k for k, v in VIDEOS.items() for _ in v]
    ),
    "stacked.npy": bare_stack,
}


@pytest.mark.parametrize("name", COLLECTIONS)
def test_one_file_for_all_videos(tmp_path, folder, name):
    COLLECTIONS[name](folder / name)
    assert holds_the_videos(tmp_path, folder / name) and holds_the_videos(tmp_path, folder)
    assert set(feature_files(CLIPS, folder / name)) == set(folder.iterdir())


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["video10_rgb"], "no features for 1 of the videos: video1. It holds video10_rgb"),
        (["video1_rgb", "video1_flow"], "It holds video1_flow.npy, video1_rgb.npy"),
        (["video1_rgb", "video1_flow", "video2_rgb"], "It holds video1_flow.npy, video1_rgb.npy"),
        (["video1_0", "video2_0"], "It holds video1_0.npy"),
    ],
)
def test_no_file_is_taken_on_a_guess(tmp_path, folder, files, message):
    for name in files:
        np.save(folder / name, ROWS)
    with pytest.raises(VidcapError, match=message):
        imported(tmp_path, folder, [clip("video1")])


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("video1.npz", lambda path: np.savez(path, rgb=ROWS, flow=ROWS), "not one: rgb, flow"),
        ("video1.pt", lambda path: torch.save(torch.nn.Linear(1, 1), path), "Python objects"),
        ("all.npz", lambda path: np.savez(path, x=STACK, ids=["video1"] * 3), "listed twice"),
        ("all.npz", lambda path: np.savez(path, x=STACK, ids=["video1"]), "no features for"),
    ],
)
def test_unclear_files_are_named(tmp_path, folder, name, write, message):
    write(folder / name)
    with pytest.raises(VidcapError, match=message):
        imported(tmp_path, folder, [clip("video1")])


@pytest.mark.parametrize("ending", WRITERS)
def test_damage_is_vidcaps_own_error(folder, ending):
    WRITERS[ending](path := folder / f"a{ending}", ROWS)
    whole = path.read_bytes()
    for data in (b"", b"<html>Sign in</html>", whole[:20], whole[: len(whole) // 2]):
        path.write_bytes(data)
        with pytest.raises(VidcapError, match="can't be read as features"):
            read_feature_array(path, FeatureSettings(path=""))


def test_swapping_two_names_changes_what_is_read(folder):
    def content():
        return [np.load(file).sum() for file in feature_files([clip("a"), clip("b")], folder)]

    for place, rows in {"x/a.npy": ROWS, "y/b.npy": -ROWS}.items():
        (folder / place).parent.mkdir()
        np.save(folder / place, rows)
    before = content()
    (folder / "x/a.npy").rename(folder / "x/b.npy")
    (folder / "y/b.npy").rename(folder / "y/a.npy")
    assert content() == before[::-1] != before
