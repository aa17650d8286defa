import io
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests.video.synthetic import CORNER, images, number_of, numbers, picture, write_video
from vidcap.video import disk, reader
from vidcap.video.source import BadVideoError

EVERY_FOURTH = [0, 4, 8, 12, 16, 20]
KINDS = {
    "a.mp4": {},
    "a.MOV": {},
    "a.mkv": {},
    "a.ts": {},
    "a.h264": {},
    "b-frames.avi": {"options": {"bf": "3", "b_strategy": "0"}},
    "mpeg4.avi": {"codec": "mpeg4"},
    "a.webm": {"codec": "libvpx"},
    "live.webm": {"codec": "libvpx", "muxer": {"live": "1"}},  # It states no duration.
    "grey.mkv": {"codec": "ffv1", "pixels": "gray"},
    "ten-bit.mp4": {"pixels": "yuv420p10le"},
    "odd.mkv": {"pixels": "yuv444p", "size": (65, 47)},
    "interlaced.mp4": {"options": {"flags": "+ildct"}},
    "longer-sound.mkv": {"audio": 4},
    "longer-sound.mp4": {"audio": 4},
    "nested/-é 100%d: x.mp4": {},
}


@pytest.mark.parametrize("name", KINDS)
def test_frames_are_taken_by_time(tmp_path, name):
    assert numbers(write_video(tmp_path / name, **KINDS[name])) == EVERY_FOURTH


def test_gif(tmp_path):
    first, *rest = (Image.fromarray(picture(number)) for number in range(4))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[100, 700, 300, 500])
    assert numbers(tmp_path / "a.gif") == [0, 1, 1, 2, 3]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("origin", [0, 7300, 50_000_000])
def test_variable_rate_from_any_start_time(tmp_path, name, origin):
    times = [origin + time for time in (0, 50, 100, 300, 350, 1100, 1300, 1320, 1360)]
    assert numbers(write_video(tmp_path / name, rate=25, milliseconds=times)) == [0, 3, 4, 4, 7]


def test_slow_video_repeats_frames(tmp_path):
    assert numbers(write_video(tmp_path / "a.mp4", 3, rate=1)) == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_rounded_timestamps_lose_no_frame(tmp_path):
    assert numbers(write_video(tmp_path / "a.mkv", 10, rate=3)) == list(range(10))


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.h264"])
def test_single_frame(tmp_path, name):
    assert numbers(write_video(tmp_path / name, 1, first=9)) == [9]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.h264"])
def test_segments(tmp_path, name):
    path = write_video(tmp_path / name, 72, options={"g": "10"})
    assert numbers(path, start=2.5, end=3.5) == [30, 34, 38]
    assert numbers(path, start=5.25) == [63, 67, 71]
    assert numbers(path, start=0.1, end=0.11) == [1]
    assert numbers(path, start=5.5, end=60) == [66, 70]
    with pytest.raises(BadVideoError, match="ends before the segment"):
        numbers(path, start=7, end=8)
    with pytest.raises(BadVideoError, match="no segment"):
        numbers(path, start=2, end=1)


@pytest.mark.parametrize("suffix", ["ts", "h264"])
def test_size_and_clock_change_midway(tmp_path, suffix):
    small = write_video(tmp_path / f"a.{suffix}", 12)
    large = write_video(tmp_path / f"b.{suffix}", 12, size=(128, 96), first=12)
    small.write_bytes(small.read_bytes() + large.read_bytes())
    frames = images(small)
    assert [number_of(frame) for frame in frames] == EVERY_FOURTH
    assert len({frame.shape for frame in frames}) == 1


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation(tmp_path, turns, mirror):
    def rotate(stream):
        stream.set_display_rotation(90 * turns, hflip=mirror)  # Anticlockwise, then mirrored.

    (frame,) = images(write_video(tmp_path / "a.mp4", 1, first=5, setup=rotate))
    expected = np.rot90(picture(5), turns)[:, :: -1 if mirror else 1]
    assert frame.shape == expected.shape
    assert np.abs(frame.astype(int) - expected).mean() < 5


@pytest.mark.parametrize(("aspect", "shape"), [(2, (48, 128, 3)), (Fraction(1, 2), (96, 64, 3))])
def test_pixels_become_square(tmp_path, aspect, shape):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    (frame,) = images(write_video(tmp_path / "a.mp4", 1, first=5, setup=stretch))
    assert (frame.shape, number_of(frame)) == (shape, 5)


@pytest.mark.parametrize(
    ("how", "tags"),
    [
        ({}, {}),
        ({}, {"colorspace": 1, "color_range": 1}),  # BT.709
        ({}, {"color_range": 2}),  # Full range
        ({"codec": "png", "pixels": "rgb24"}, {}),
        ({"codec": "mjpeg", "pixels": "yuvj420p"}, {}),
    ],
)
def test_colours_survive(tmp_path, how, tags):
    def tag(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    (frame,) = images(write_video(tmp_path / "a.mov", 1, setup=tag, **how))
    assert frame[2:10, 2:10].mean((0, 1)) == pytest.approx(CORNER, abs=4)


def test_large_frames_are_scaled_down(tmp_path):
    path = write_video(tmp_path / "a.mp4", 1, size=(3840, 2160), first=5, codec="mpeg4")
    (frame,) = images(path)
    assert (frame.shape, number_of(frame)) == ((384, 682, 3), 5)


def _add_cover(video, output):
    with av.open(video) as original, av.open(output, "w") as copy:
        cover = copy.add_stream("mjpeg")
        cover.width, cover.height, cover.pix_fmt = 64, 48, "yuvj420p"
        cover.disposition = av.stream.Disposition.attached_pic.value
        stream = copy.add_stream_from_template(original.streams[0])
        copy.mux([*cover.encode(av.VideoFrame.from_ndarray(picture(99), "rgb24")), *cover.encode()])
        for packet in original.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    with av.open(output) as written:
        assert any(av.stream.Disposition.attached_pic in s.disposition for s in written.streams)
    return output


def test_cover_art_is_not_the_video(tmp_path):
    assert numbers(_add_cover(write_video(tmp_path / "a.mp4"), tmp_path / "b.mp4")) == EVERY_FOURTH
    song = _add_cover(write_video(tmp_path / "c.mp4", 0, audio=1), tmp_path / "d.mp4")
    with pytest.raises(BadVideoError, match="no video track"):
        numbers(song)


def test_tags_that_are_not_utf8(tmp_path):
    path = write_video(
        tmp_path / "a.avi", setup=lambda s: s.container.metadata.update(title="cafX")
    )
    assert b"cafX" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert numbers(path) == EVERY_FOURTH


@pytest.mark.parametrize(
    ("name", "muxer"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})],
)
@pytest.mark.parametrize("kept", [0.02, 0.6, 0.8])
def test_truncated(tmp_path, name, muxer, kept):
    path = write_video(tmp_path / name, 96, muxer=muxer, options={"g": "1"})
    data = path.read_bytes()
    path.write_bytes(data[: int(kept * len(data))])
    with pytest.raises(BadVideoError, match=r"truncated|no frames|no video track"):
        numbers(path)


@pytest.mark.parametrize(("name", "muxer"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_late_start_is_no_part_of_the_length(tmp_path, name, muxer):
    times = list(range(50_000_000, 50_010_000, 100))
    path = write_video(
        tmp_path / name, rate=10, milliseconds=times, muxer=muxer, options={"g": "1"}
    )
    assert reader.duration(path) == pytest.approx(10, abs=0.11)
    assert numbers(path, fps=1, start=3, end=6) == [30, 40, 50]
    path.write_bytes(path.read_bytes()[: int(0.7 * path.stat().st_size)])
    with pytest.raises(BadVideoError, match="truncated"):
        numbers(path)


def test_a_few_broken_frames_are_skipped_and_many_are_not(tmp_path, caplog):
    path = write_video(tmp_path / "a.mp4", options={"g": "1"})
    with av.open(path) as container:
        places = [packet.pos for packet in container.demux() if packet.size]

    def wreck(indices):
        data = io.BytesIO(path.read_bytes())
        for index in indices:
            data.seek(places[index])
            data.write(b"\xff" * 8)
        path.write_bytes(data.getvalue())

    wreck([8])
    assert numbers(path) == [0, 4, 7, 12, 16, 20]
    assert "a.mp4: skipped some broken" in caplog.text
    wreck(range(5, 20))
    with pytest.raises(BadVideoError, match="frames are broken"):
        numbers(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv", "a.avi"])
def test_random_damage_raises_nothing_else(tmp_path, name):
    path = write_video(tmp_path / name, audio=2)
    whole, rng = np.fromfile(path, np.uint8), np.random.default_rng(0)
    for _ in range(60):
        data = whole.copy()
        data[rng.integers(len(data), size=20)] = rng.integers(256, size=20)
        data.tofile(path)
        with suppress(BadVideoError):
            assert images(path, end=3)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(BadVideoError, match="8200x16; the limit"):
        numbers(write_video(tmp_path / "wide.mp4", 1, size=(8200, 16)))
    long = [0, 13 * 3600 * 1000]
    for name, muxer in [("long.mkv", {}), ("unstated.mkv", {"live": "1"})]:
        with pytest.raises(BadVideoError, match="limit of 12 hours"):
            numbers(write_video(tmp_path / name, milliseconds=long, muxer=muxer))
    monkeypatch.setattr(disk, "MAX_BYTES", 100)
    with pytest.raises(BadVideoError, match="larger than the limit"):
        numbers(write_video(tmp_path / "a.mp4"))


@pytest.mark.slow
def test_real_clips_give_three_frames_a_second(real_data, caplog):
    for path in (real_data / "msvd" / "videos").iterdir():
        with av.open(path) as container:
            seconds = container.duration / av.time_base
        assert len(images(path)) == pytest.approx(3 * seconds, abs=1), path
    assert not caplog.text
