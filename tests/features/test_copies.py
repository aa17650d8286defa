import numpy as np
import pytest

from vidcap.features.copies import find_copies
from vidcap.features.file import write_features


@pytest.mark.parametrize("spread", [1, 0.05])
def test_a_near_copy_is_told_from_its_neighbours_however_alike_all_videos_are(tmp_path, spread):
    rng = np.random.default_rng(0)
    scenes = rng.normal(size=(4, 1, 32))
    rows = scenes[np.arange(60) % 4] + spread * rng.normal(size=(60, 2, 32))
    rows[59] = rows[7] + 0.1 * spread * rng.normal(size=(2, 32))
    for split, ids in {"train": range(40), "test": range(40, 60)}.items():
        write_features(tmp_path / split, [(str(id), rows[id], np.arange(2.0)) for id in ids])
    found = find_copies({split: tmp_path / split for split in ("train", "test")})
    assert [(copy.id, copy.split, copy.original) for copy in found] == [("59", "test", "7")]
