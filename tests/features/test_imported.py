import shutil

import h5py
import numpy as np
import pytest

from vidcap.config.features import FeatureSettings
from vidcap.corpus.clips import Clip
from vidcap.errors import VidcapError
from vidcap.features.file import FeatureFile
from vidcap.features.imported import (
    feature_files,
    import_features,
    read_feature_array,
)

ROWS = np.arange(36.0).reshape(9, 4)


def clip(video, start=None, end=None):
    return Clip(video, video, "train", (), video, start, end)


def save(tmp_path, form, arrays):
    if form.startswith("hdf5"):
        with h5py.File(tmp_path / "f.h5", "w") as file:
            for name, array in arrays.items():
                file[f"{name}/c3d" if form == "hdf5 groups" else name] = array
        return tmp_path / "f.h5"
    for name, array in arrays.items():
        (tmp_path / "f" / "val" / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "f" / "val" / f"{name}.npy", array)
    if form == "zip":
        shutil.make_archive(tmp_path / "f", "zip", tmp_path / "f")
    return tmp_path / ("f.zip" if form == "zip" else "f")


def imported(tmp_path, path, clips, **settings):
    import_features(clips, FeatureSettings(path=str(path), **settings), tmp_path / "out.h5")
    return FeatureFile(tmp_path / "out.h5")


@pytest.mark.parametrize("form", ["folder", "zip", "hdf5", "hdf5 groups"])
def test_forms_and_shapes(tmp_path, form):
    arrays = {"-a": ROWS[None], "007.mp4": ROWS.astype("f2"), "é": ROWS[0], "unused": ROWS}
    path = save(tmp_path, form, {**arrays, "x/map": ROWS[:1, :, None, None]})
    clips = [clip("-a.avi"), clip("007"), clip("é"), clip("map")]
    file = imported(tmp_path, path, clips)
    expected = [ROWS, ROWS, ROWS[:1], ROWS[:1]]
    assert [file.read(c.id).tolist() for c in clips] == [rows.tolist() for rows in expected]
    assert len(feature_files(clips, path)) == (4 if form == "folder" else 1)
    with pytest.raises(VidcapError, match=f"{path.name} has no features for 1 of the videos: gone"):
        imported(tmp_path, path, [*clips, clip("gone")])


@pytest.mark.parametrize(
    ("settings", "span", "rows", "times"),
    [
        ({"frames": 2}, (), [0, 1], [0, 1 / 3]),
        ({"frames": 3, "sampling": "even", "fps": 2}, (), [1, 4, 7], [0.5, 2, 3.5]),
        ({"frames": 3, "sampling": "ends", "fps": 2}, (), [0, 4, 8], [0, 2, 4]),
        ({}, (1, 2), [3, 4, 5], [0, 1 / 3, 2 / 3]),
        ({}, (1.1, 1.2), [3], [0]),
    ],
)
def test_rows_are_chosen(tmp_path, settings, span, rows, times):
    path = save(tmp_path, "folder", {"a": ROWS})
    file = imported(tmp_path, path, [clip("a", *span)], **settings)
    alone = read_feature_array(path / "val/a.npy", FeatureSettings(path="", **settings), *span)
    assert file.read("a").tolist() == alone[0].tolist() == ROWS[rows].tolist()
    assert file.times("a").tolist() == alone[1].tolist() == pytest.approx(times)


@pytest.mark.parametrize("form", ["folder", "zip", "hdf5"])
@pytest.mark.parametrize(
    ("array", "message"),
    [
        (ROWS[:, :3], "3 wide, and those in .*good"),
        (np.where(ROWS == 9, np.nan, ROWS), "row 2 holds NaN"),
        (ROWS * 1e300, "NaN or infinity"),
        (ROWS[:0], "at least one row"),
        (ROWS.reshape(3, 3, 4), r"shape \(3, 3, 4\)"),
        (np.array([b"text"]), "Give numbers"),
    ],
)
def test_bad_arrays_are_named(tmp_path, form, array, message):
    path = save(tmp_path, form, {"good": ROWS, "odd": array})
    with pytest.raises(VidcapError, match=rf"/odd\b.*{message}"):
        imported(tmp_path, path, [clip("good"), clip("odd")])
    assert not (tmp_path / "out.h5").exists()


def test_other_mistakes(tmp_path):
    path = save(tmp_path, "zip", {"a": ROWS, "x/b": ROWS, "y/b": ROWS, "c": np.array([{}])})
    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:100])
    for where, clips, settings, message in [
        (path, [clip("a")], {"width": 1024}, r"a\.npy: the features are 4 wide .*`width` is 1024"),
        (path, [clip("a", 5)], {}, "end before a segment starts.*`fps`"),
        (path, [clip("b")], {}, "could be"),
        (path, [clip("c")], {}, r"c\.npy can't be read"),  # A pickle.
        (tmp_path / "cut.zip", [], {}, "neither a folder, a complete zip"),
        (tmp_path / "nowhere", [], {}, "does not exist"),
    ]:
        with pytest.raises(VidcapError, match=message):
            imported(tmp_path, where, clips, **settings)


def test_released_vatex_features(tmp_path, real_data):
    files = sorted((real_data / "vatex" / "i3d").glob("*.npy"))
    file = imported(tmp_path, files[0].parent, [clip(path.stem) for path in files], width=1024)
    assert all(np.array_equal(file.read(path.stem), np.load(path)[0]) for path in files)
