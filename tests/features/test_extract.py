import logging
import re

import numpy as np
import pytest

from tests.features.plugins import Numbers, plugin
from tests.video.faults import fill_disk, flip_byte, python
from tests.video.synthetic import source, write_video
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.encoder import VideoEncoder
from vidcap.features.extract import extract_features, gather_features
from vidcap.features.file import FeatureFile
from vidcap.files.packs import stored_keys
from vidcap.files.threads import ahead
from vidcap.video.source import BadVideoError
from vidcap.video.store import decode_videos


@pytest.fixture
def sources(tmp_path, caplog):
    """Five clips of six sampled frames. Clip n's are numbered 30n, 30n + 4 and so on."""
    caplog.set_level(logging.INFO)
    sources = [source(write_video(tmp_path / f"{n}.mp4", first=30 * n)) for n in range(5)]
    decode_videos(sources, tmp_path / "frames", 3)
    return sources


@pytest.fixture
def extract(tmp_path):
    def extract(sources, settings):
        return extract_features(sources, tmp_path / "frames", tmp_path / "rows", settings, "cpu")

    return extract


@pytest.fixture
def batches(monkeypatch):
    sizes = []
    monkeypatch.setattr(Numbers, "embed", lambda self, inputs: sizes.append(len(inputs)) or inputs)
    return sizes


@pytest.mark.parametrize(
    ("options", "chosen", "sizes"),
    [
        ({}, [0, 1, 2, 3, 4, 5], [8, 8, 8, 6]),
        ({"frames": 2}, [0, 1], [8, 2]),
        ({"frames": 2, "sampling": "even"}, [1, 4], [8, 2]),
    ],
)
def test_the_chosen_frames_reach_the_file(
    tmp_path, sources, extract, batches, options, chosen, sizes
):
    settings = plugin("Numbers", **options)
    assert extract(sources, settings) == {}
    assert batches == sizes
    gather_features({s.id: s.key for s in sources}, tmp_path / "rows", tmp_path / "train.h5")
    file = FeatureFile(tmp_path / "train.h5")
    for n, clip in enumerate(sources):
        assert file.read(clip.id)[:, 0].tolist() == [30 * n + 4 * index for index in chosen]
        assert file.times(clip.id) == pytest.approx(np.array(chosen) / 3)
        rows, times = VideoEncoder(settings, "cpu")(clip.path)
        assert np.array_equal(rows, file.read(clip.id))
        assert np.array_equal(times, file.times(clip.id))


def test_extraction_resumes(tmp_path, sources, extract, caplog, monkeypatch):
    def interrupted(self, inputs):
        if inputs[0, 0] > 70:
            raise KeyboardInterrupt
        return inputs

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Numbers, "embed", interrupted)
        extract(sources, plugin("Numbers"))
    extract(sources, plugin("Numbers"))
    assert "Extracted 3 videos; 2 were already stored" in caplog.text
    assert len(list((tmp_path / "rows").iterdir())) == 1


def test_nothing_to_do_needs_neither_frames_nor_torch(tmp_path, sources, extract):
    extract(sources, plugin("Numbers"))
    job = """
import sys
from pathlib import Path
from vidcap.config.features import FeatureSettings
from vidcap.features import extract, pretrained
from vidcap.video.source import Source

folder, settings = Path(sys.argv[1]), FeatureSettings(backbone={"name": "timm", "model": "./x"})
sources = [Source("a", folder, sys.argv[2]), Source("b", folder, "undecoded")]
print(extract.extract_features(sources, folder / "gone", folder / "rows", settings, "auto"))
print({"torch", "av"} & set(sys.modules))
"""
    output = python(job, tmp_path, sources[0].key).communicate()[0]
    assert output.splitlines() == ["{'b': 'it was not decoded'}", "set()"]


def test_windows_stream_from_the_video(tmp_path, sources):
    def ends(start=None, end=None, **options):
        encoder = VideoEncoder(plugin("Ends", fps=12, **options), "cpu")
        rows, times = encoder(sources[0].path, start, end)
        return rows.tolist(), (12 * times).round(3).tolist()

    assert ends(frames=None)[0] == [[0, 5], [4, 9], [8, 13], [12, 17], [16, 21], [18, 23]]
    assert ends(frames=2) == ([[0, 5], [4, 9]], [2.5, 6.5])
    assert ends(frames=2, sampling="even") == ([[4, 9], [16, 21]], [6.5, 18.5])
    assert ends(frames=2, sampling="ends") == ([[0, 5], [18, 23]], [2.5, 20.5])
    assert ends(1, 4 / 3) == ([[12, 13]], [1.5])  # Four frames, looped.


def test_a_video_that_fails_midway_spoils_no_other(tmp_path, sources):
    path = write_video(tmp_path / "cut.mkv", 96, options={"g": "1"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    settings, clips = plugin("Ends", fps=12), [sources[0], source(path), sources[1]]
    causes = extract_features(clips, None, tmp_path / "rows", settings, "cpu")
    assert list(causes) == ["cut"] and "truncated" in causes["cut"]
    gather_features({"b": sources[1].key}, tmp_path / "rows", tmp_path / "a.h5")
    assert FeatureFile(tmp_path / "a.h5").read("b")[:, 0].tolist() == [30, 34, 38, 42, 46, 48]
    with pytest.raises(BadVideoError, match=r"cut\.mkv: it is truncated"):
        VideoEncoder(settings, "cpu")(path)
    with pytest.raises(VidcapError, match='no features for 1 videos, such as "cut"'):
        gather_features({"cut": clips[1].key}, tmp_path / "rows", tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (plugin("Numbers", width=7), "2 wide, and `width` is 7"),
        (plugin("Numbers", fps=5), "holds frames at 3 fps"),
        (plugin("Broken"), r"NaN or infinity on .*0\.mp4"),
        (FeatureSettings(path="x"), "no `backbone`"),
    ],
)
def test_wrong_settings_store_nothing(tmp_path, sources, extract, settings, message):
    with pytest.raises(VidcapError, match=message):
        extract(sources, settings)
    assert stored_keys(tmp_path / "rows") == set()


def test_damaged_frames_are_named(tmp_path, sources, extract):
    (pack,) = (tmp_path / "frames").iterdir()
    flip_byte(pack, 200)
    with pytest.raises(VidcapError, match=f"{re.escape(str(pack))} is damaged"):
        extract(sources, plugin("Numbers", frames=1))


def test_a_full_disk_is_an_error(sources, extract, monkeypatch):
    fill_disk(monkeypatch)
    with pytest.raises(VidcapError, match="disk is full"):
        extract(sources, plugin("Numbers"))


def test_prefetching_keeps_order_and_errors():
    def failing():
        yield from "abc"
        raise VidcapError("late")

    assert list(ahead(iter("abc"))) == list("abc")
    with pytest.raises(VidcapError, match="late"):
        list(ahead(failing()))


@pytest.mark.parametrize("given", [{}, {"path": "x", "backbone": {"name": "i3d", "weights": "w"}}])
def test_features_have_one_origin(given):
    with pytest.raises(ValueError, match="exactly one of"):
        FeatureSettings(**given)
