"""Seeking gives the very frames that decoding the whole video would."""

import numpy as np
import pytest

from tests.video.synthetic import numbers, write_video
from vidcap.video.packets import Track
from vidcap.video.picture import Geometry
from vidcap.video.reader import sample_frames
from vidcap.video.sampling import choose
from vidcap.video.seek import SoughtFrames
from vidcap.video.source import BadVideoError

KEYED = {"options": {"g": "15"}}
FILES = {
    "a.mp4": KEYED,
    "a.mkv": KEYED,
    "a.ts": KEYED,
    "a.flv": KEYED,
    "a.h264": KEYED,
    "a.avi": {"codec": "mpeg4", "options": {"g": "15", "bf": "2"}},
    "open.mp4": {"options": {"x264-params": "keyint=15:open-gop=1"}},
    "one-key.mp4": {"options": {"x264-params": "keyint=infinite:scenecut=0"}},
    "uneven.mkv": {"milliseconds": [n * 700 + n % 3 * 200 for n in range(240)], **KEYED},
    "held.mp4": {"count": 100, "audio": 120, **KEYED},
}


def whole(path, start=None, end=None):
    frames = sample_frames(path, 3, start, end, Geometry.capped)
    return [painter.rgb(frame) for painter, frame in frames]


@pytest.mark.parametrize("name", FILES)
def test_the_same_frames_as_decoding_all(tmp_path, name):
    path = write_video(tmp_path / name, **{"count": 240, "rate": 2, **FILES[name]})
    for start, end in [(None, None), (31.3, 99.1), (70, 500)]:
        expected = whole(path, start, end)
        sought = SoughtFrames(path, 3, start, end, Geometry.capped)
        assert sought.count == len(expected)
        indices = [0, *choose(sought.count, 4, "even"), sought.count - 1]
        assert np.array_equal(list(sought.images(indices)), [expected[i] for i in indices])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(("count", "rate"), [(1200, 1), (600, 30)])
def test_most_of_a_video_is_never_read(tmp_path, monkeypatch, name, count, rate):
    path, read = write_video(tmp_path / name, count, rate, **KEYED), []

    def counted(self, packets=Track.packets):
        for packet in packets(self):
            read.append(packet.pts)
            yield packet

    monkeypatch.setattr(Track, "packets", counted)
    sought = SoughtFrames(path, 3, None, None, Geometry.capped)
    assert len(list(sought.images(choose(sought.count, 4, "even")))) == 4
    assert len(read) < 150


@pytest.mark.parametrize("name", ["joined.ts", "a.h264", "one-key.mp4"])
def test_the_pieces_of_a_video_that_cannot_be_sought_take_linear_work(tmp_path, monkeypatch, name):
    def work(minutes):
        path, read = tmp_path / f"{minutes}-{name}", []
        if name == "joined.ts":
            path.write_bytes(2 * write_video(path, 30 * minutes, 1, **KEYED).read_bytes())
        else:
            write_video(path, 60 * minutes, 1, **FILES[name])
        expected = whole(path)

        def counted(self, packets=Track.packets):
            for packet in packets(self):
                read.append(packet.pts)
                yield packet

        with monkeypatch.context() as patch:
            patch.setattr(Track, "packets", counted)
            for start in range(0, 60 * minutes, 10):
                piece = expected[3 * start : 3 * start + 30]
                assert np.array_equal(whole(path, start, start + 10), piece)
                sought = SoughtFrames(path, 3, start, start + 10, Geometry.capped)
                assert np.array_equal(list(sought.images([7, 22])), [piece[7], piece[22]])
        return len(read)

    assert work(6) < 2.5 * work(3)


def test_a_replaced_video_is_not_resumed(tmp_path):
    path = write_video(tmp_path / "a.h264", 200, 1)
    assert numbers(path, 1, 100, 102) == [100, 101]
    write_video(tmp_path / "b.h264", 200, 1, first=50).replace(path)
    assert numbers(path, 1, 110, 112) == [160, 161]


def test_a_truncated_video_and_a_late_segment_are_refused(tmp_path):
    path = write_video(tmp_path / "a.mkv", 240, 2, **KEYED)
    with pytest.raises(BadVideoError, match="ends before the segment starts"):
        SoughtFrames(path, 3, 130, None, Geometry.capped)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(BadVideoError, match="truncated"):
        SoughtFrames(path, 3, None, None, Geometry.capped)
