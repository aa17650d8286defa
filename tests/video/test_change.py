"""Frames that follow the clip."""

import numpy as np
import pytest

from vidcap.config.features import FeatureSettings
from vidcap.features.encoder import VideoEncoder
from vidcap.video.change import changing


def chosen(greys, most):
    frames = [np.full((32, 32, 3), grey, np.uint8) for grey in greys]
    return changing(len(frames), most, lambda indices: [frames[each] for each in indices])


def test_a_picture_that_stands_still_is_seen_once():
    assert chosen([100, 101] * 15, 4) == [15]
    assert chosen([100], 4) == [0]


def test_a_longer_or_busier_clip_gets_more_frames_within_the_budget():
    calm, busy = [100, 104], [100, 110]
    counts = [len(chosen(greys, 5)) for greys in (calm * 5, calm * 20, busy * 10, [0, 255] * 20)]
    assert counts == [2, 3, 5, 5]


def test_frames_gather_where_something_changes_and_the_rest_is_still_seen():
    picked = chosen([0] * 30 + [0, 200] * 5, 4)
    assert sum(each >= 30 for each in picked) == 2 and min(picked) < 15


def test_a_feature_set_follows_it():
    backbone = {"name": "tests.features.plugins:Numbers"}
    encoder = VideoEncoder(FeatureSettings(backbone=backbone, frames=4, sampling="change"), "cpu")
    assert encoder([np.full((32, 32, 3), 9, np.uint8)] * 12)[1].tolist() == [2]
    with pytest.raises(ValueError, match="only with a backbone of single frames"):
        FeatureSettings(path="arrays", sampling="change")
