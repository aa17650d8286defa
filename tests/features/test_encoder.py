"""Clips of every kind through `encode_clips`, as `vidcap caption` sends them."""

import threading

import numpy as np
import pytest
import torch
from PIL import Image

from tests.features.plugins import Numbers, plugin
from tests.video.synthetic import number_of, picture, scene, source, write_frames, write_video
from vidcap.errors import VidcapError
from vidcap.features import inputs
from vidcap.features.encoder import VideoEncoder, encode_clips
from vidcap.video.shots import shots
from vidcap.video.source import BadVideoError, Frames

PICTURES = np.stack([picture(number) for number in range(8)])
TENSOR = torch.from_numpy(PICTURES).permute(0, 3, 1, 2)


def encoder(name="Numbers", **settings):
    return VideoEncoder(plugin(name, **{"frames": 2, "sampling": "even", **settings}), "cpu")


@pytest.mark.parametrize(
    "frames",
    [
        PICTURES,
        list(PICTURES),
        PICTURES / 255,
        TENSOR,
        TENSOR.bfloat16() / 255,
        [Image.fromarray(image).convert("RGBA") for image in PICTURES],
        (Image.fromarray(image) for image in PICTURES),
    ],
)
def test_frames_in_memory(frames):
    rows, times = encoder()(frames)
    assert rows[:, 0].tolist() == [2, 6] and times == pytest.approx([2 / 3, 2])
    assert rows[0, 1] == pytest.approx(PICTURES[2].mean(), abs=0.5)


def test_frames_with_a_rate_are_sampled_as_a_video_is():
    assert encoder(frames=None)(Frames(PICTURES, fps=6))[0][:, 0].tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (PICTURES[0], "one image"),
        (Image.fromarray(PICTURES[0]), "one image"),
        ([], "no frames"),
        (TENSOR / 127.5 - 1, "not normalised"),
        (["a.jpg"], "Give RGB"),
    ],
)
def test_what_is_not_frames(frames, message):
    with pytest.raises(VidcapError, match=message):
        encoder()(frames)


def test_batches_span_clips_and_sets_share_a_decoding(tmp_path, monkeypatch):
    sizes, decoded, compress = [], [], inputs.compress
    monkeypatch.setattr(Numbers, "embed", lambda self, x: sizes.append(len(x)) or x)
    monkeypatch.setattr(inputs, "compress", lambda *a: decoded.append(a[0]) or compress(*a))
    a, b = (write_video(tmp_path / f"{first}.mp4", first=first) for first in (0, 100))
    passed = BadVideoError(a, "of an earlier step")
    clips = [a, tmp_path / "gone.mp4", Frames(PICTURES), passed, source(b, 1, 2), b]
    results = list(encode_clips({"two": encoder(), "three": encoder(frames=3)}, iter(clips)))

    assert "missing" in results[1].cause and results[3] is passed
    good = [results[index] for index in (0, 2, 4, 5)]
    numbers = [result.sets["two"][0][:, 0].tolist() for result in good]
    assert numbers == [[4, 16], [2, 6], [112, 120], [104, 116]]
    assert [number_of(frame) for frame in good[0].frames] == [4, 16]
    assert sorted(sizes) == [4, 8, 8] and decoded == [a, b, b]


def test_an_endless_list_of_clips_is_read_as_needed():
    def clips():
        for count in range(100):
            assert count < 20
            yield Frames(PICTURES)

    assert next(encode_clips({"": encoder()}, clips())).sets[""][0].shape == (2, 2)


@pytest.mark.parametrize("name", ["Numbers", "Ends"])
def test_a_long_video_is_sought(tmp_path, monkeypatch, name):
    clip = source(write_video(tmp_path / "a.mp4", 250, 1, options={"g": "10"}))
    ((_, (rows, times)),) = encoder(name).encode_all([clip])
    monkeypatch.setattr(inputs, "compress", None)
    monkeypatch.setattr(inputs, "sample_frames", None)
    ((_, streamed),) = encoder(name, seek=True).encode_all([clip])
    for sought in encoder(name)(clip.path), streamed:
        assert np.array_equal(sought[0][:, 0], rows[:, 0]) and np.array_equal(sought[1], times)


def test_a_set_can_ask_for_larger_frames(tmp_path):
    path = write_video(tmp_path / "a.mp4", 1, size=(854, 640))
    for settings, shape in [({}, (384, 512, 3)), ({"short_side": 512}, (512, 684, 3))]:
        assert next(encode_clips({"": encoder(**settings)}, [path])).frames[0].shape == shape


def test_shots_are_encoded_from_the_frames_that_they_bring(tmp_path):
    path = write_frames(tmp_path / "a.mp4", scene(0, 20) + scene(1, 30))
    encoders = {"": encoder()}
    clips = list(shots(path, fps=3, short_side=384))
    expected = [encoders[""](path, *span)[0][:, 1] for span in [(0, 2), (2, 5)]]
    path.unlink()
    results = list(encode_clips(encoders, clips))
    assert [(r.clip.start, r.clip.end, r.clip.frames) for r in results] == [
        (0, 2, None),
        (2, 5, None),
    ]
    assert np.allclose([r.sets[""][0][:, 1] for r in results], expected, atol=1)


def test_a_gpu_is_fed_by_several_decoders_at_once_and_in_order(tmp_path, monkeypatch):
    videos = [write_video(tmp_path / f"{first}.mp4", first=first) for first in (0, 50, 100)]
    clips = [*videos, tmp_path / "gone.mp4"]
    *expected, _ = encode_clips({"": encoder()}, clips)

    together, compress = threading.Barrier(len(clips), timeout=60), inputs.compress
    monkeypatch.setattr(inputs, "compress", lambda *a: (together.wait(), compress(*a)))
    monkeypatch.setattr(inputs, "_may_be_long", lambda *_: False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: len(clips))
    stand_in = encoder()
    stand_in.device = torch.device("cuda")
    stand_in.embed = encoder().embed
    *results, failure = encode_clips({"": stand_in}, clips)
    assert "missing" in failure.cause
    for result, alone in zip(results, expected, strict=True):
        assert result.clip == alone.clip and np.array_equal(result.sets[""][0], alone.sets[""][0])


def test_a_frame_that_has_not_changed_is_not_looked_at_again(monkeypatch):
    seen = []
    monkeypatch.setattr(Numbers, "embed", lambda self, x: seen.extend(x[:, 0].tolist()) or x)
    slides = [Frames(PICTURES[shown]) for shown in ([1, 1, 1], [1, 2, 2], [3])]
    results = encode_clips({"": encoder(frames=None)}, slides)
    assert [each.sets[""][0][:, 0].tolist() for each in results] == [[1, 1, 1], [1, 2, 2], [3]]
    assert seen == [1, 2, 3]


def test_an_endless_still_picture_gives_rows_all_the_same():
    def clips():
        for count in range(1000):
            assert count < 300
            yield Frames(PICTURES[[1, 1]])

    assert next(encode_clips({"": encoder()}, clips())).sets[""][0][:, 0].tolist() == [1, 1]
