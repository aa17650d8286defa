import re

import numpy as np
import pytest

from tests.video.faults import flip_byte, python
from vidcap.errors import VidcapError
from vidcap.features.file import FeatureFile, JoinedFeatures, write_features


def item(id, times, width=1):
    """Rows that hold their own time."""
    times = np.array(times, float)
    return id, np.repeat(times[:, None], width, 1).astype(np.float32), times


def test_round_trip(tmp_path):
    items = [item("é/007", range(11), 3), item("NA", [0.5], 3), item("-x y", range(20, 40), 3)]
    write_features(tmp_path / "a.h5", iter(items))
    file = FeatureFile(tmp_path / "a.h5")
    assert (file.ids, file.width, "NA" in file, "b" in file) == (("é/007", "NA", "-x y"), 3, 1, 0)
    for id, rows, times in items:
        assert np.array_equal(file.read(id), rows) and np.array_equal(file.times(id), times)
    with pytest.raises(VidcapError, match='no features for "b"'):
        file.read("b")


def test_an_empty_split(tmp_path):
    write_features(tmp_path / "a.h5", [])
    assert JoinedFeatures([tmp_path / "a.h5"]).ids == ()


def test_sets_are_aligned_to_the_longest(tmp_path):
    write_features(tmp_path / "a.h5", [item("x", [1.2, 3.6]), item("y", [0]), item("z", [0])])
    write_features(tmp_path / "b.h5", [item("x", range(6), 2), item("z", [4], 2)])
    joined = JoinedFeatures([tmp_path / "a.h5", tmp_path / "b.h5"])
    assert (joined.ids, joined.width, "y" in joined) == (("x", "z"), 3, False)
    assert joined.times("x").tolist() == joined.read("x")[:, 1].tolist() == list(range(6))
    assert joined.read("x")[:, 0] == pytest.approx([1.2, 1.2, 1.2, 3.6, 3.6, 3.6])
    assert joined.read("z").tolist() == [[0, 4, 4]]


def test_mixed_widths_leave_no_file(tmp_path):
    with pytest.raises(VidcapError, match='"b" are 3 wide'):
        write_features(tmp_path / "a.h5", [item("a", [0], 2), item("b", [0], 3)])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("cut", [False, True])
def test_damage_is_named(tmp_path, cut):
    path = tmp_path / "a.h5"
    write_features(path, [item("a", range(64), 1024)])
    if cut:
        path.write_bytes(path.read_bytes()[:100_000])
    else:
        flip_byte(path, 100_000)
    with pytest.raises(VidcapError, match=f"{re.escape(str(path))} is damaged"):
        FeatureFile(path).read("a")


def test_a_write_that_fails_anywhere_leaves_nothing(tmp_path):
    job = """
import resource, sys
from pathlib import Path
import numpy as np
from vidcap.features.file import write_features

path = Path(sys.argv[1]) / "a.h5"
items = [(str(n), np.ones((20, 256), "f4"), np.arange(20.0)) for n in range(5)]
write_features(path, items)
size = path.stat().st_size
path.unlink()
for limit in [10, *range(2000, size, 4000), size - 1]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        write_features(path, items)
    except OSError as error:
        print(error.errno)
"""
    process = python(job, tmp_path)
    assert set(process.communicate()[0].split()) == {"27"}  # EFBIG, as ENOSPC would be passed on.
    assert process.returncode == 0
    assert not list(tmp_path.iterdir())
