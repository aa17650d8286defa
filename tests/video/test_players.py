"""Videos are read as a player shows them, and only the misread ones get a new key."""

import json
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from tests.video.synthetic import images, number_of, numbers, picture, source, write_video
from vidcap.corpus.clips import Clip
from vidcap.video.corrections import corrections
from vidcap.video.find import video_files
from vidcap.video.locate import locate_videos
from vidcap.video.picture import Geometry, Painter
from vidcap.video.reader import duration
from vidcap.video.seek import SoughtFrames
from vidcap.video.source import BadVideoError, Frames, Source
from vidcap.video.store import decode_videos

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
NAMED = {
    "video-picture-starts-late": "late-picture",
    "video-hdr": "hdr",
    "video-untagged-hd": "untagged-hd",
    "video-ycgco": "colour-matrix",
    "video-last-picture-held": "held-picture",
    "video-alpha": "alpha",
}


def colours(frames):
    return np.array([frame.mean((0, 1)) for frame in frames])


def bands(frame):
    return frame[len(frame) // 2, frame.shape[1] // 8 :: frame.shape[1] // 4][:4].astype(int)


def tagged(**tags):
    def setup(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return setup


@pytest.mark.parametrize(("case", "file"), [(c, f) for c in NAMED for f in EXPECTED[c]["files"]])
def test_files_as_people_have_them(case, file):
    right, path = EXPECTED[case]["right"], INPUTS / case / file
    frames = images(path, right["fps"], right.get("start"), right.get("end"))
    assert len(frames) == right["frames"]
    if "rgb_by_band" in right:
        assert np.abs(bands(frames[0]) - right["rgb_by_band"]).max() <= right["tolerance"]
    else:
        assert np.abs(colours(frames) - right["rgb_by_frame"]).max() <= right["tolerance"]
    assert corrections(path) == (NAMED[case],)


def test_an_animated_webp_is_a_video_and_a_still_one_is_not(tmp_path):
    folder, right = INPUTS / "video-animated-webp", EXPECTED["video-animated-webp"]["right"]
    (path,) = video_files(folder)
    assert np.abs(colours(images(path, 1)) - right["rgb_by_frame"]).max() <= right["tolerance"]
    assert locate_videos([Clip("a", "lights", "train", (), "a")], folder).paths == {"a": path}

    first, *rest = (Image.fromarray(picture(number)) for number in range(4))
    first.save(tmp_path / "cover.webp")
    path = tmp_path / "a.webp"
    first.save(path, save_all=True, append_images=rest, duration=[100, 700, 300, 500])
    assert video_files(tmp_path) == [path]
    assert (numbers(path), numbers(path, start=1), duration(path)) == ([0, 1, 1, 2, 3], [2, 3], 1.6)
    sought = SoughtFrames(path, 3, None, None, Geometry.capped)
    assert [number_of(image) for image in sought.images([1, 4])] == [1, 3]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(BadVideoError, match="truncated") as caught:
        numbers(path)
    assert not caught.value.may_pass


def overlay(*alphas):
    """Four bands of blue."""
    rgba = np.full((48, 64, 4), (0, 0, 200, 0), np.uint8)
    rgba[..., 3] = np.repeat(alphas, 16)
    return rgba


def write_overlays(path, frames, codec, pixels):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 1, {"auto-alt-ref": "0"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, pixels
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgba")))
        container.mux(stream.encode())
    return path


OPAQUE, PARTLY = overlay(255, 255, 255, 255), overlay(0, 128, 255, 0)
OVER_WHITE = np.array([[255, 255, 255], [127, 127, 227], [0, 0, 200], [255, 255, 255]])


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mov", "qtrle", "argb"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.webm", "libvpx", "yuva420p"),
        ("a.apng", "apng", "rgba"),
        ("a.avi", "png", "rgba"),
    ],
)
def test_transparent_parts_are_white(tmp_path, name, codec, pixels):
    path = write_overlays(tmp_path / name, [OPAQUE, PARTLY], codec, pixels)
    assert np.abs(bands(images(path, 1)[1]) - OVER_WHITE).max() <= 8
    assert np.abs(bands(images(path, 1, start=1)[0]) - OVER_WHITE).max() <= 8
    assert corrections(path) == ("alpha",)
    assert corrections(write_overlays(path, [OPAQUE] * 2, codec, pixels)) == ()


def test_transparent_images_are_white(tmp_path):
    image = Image.fromarray(PARTLY)
    image.save(tmp_path / "1.png")
    for frame in (*images(tmp_path), *Frames([PARTLY, image]).images):
        assert np.abs(bands(frame) - OVER_WHITE).max() <= 4
    image.save(tmp_path / "a.gif")
    assert bands(images(tmp_path / "a.gif")[0])[0].min() >= 250


def test_an_unused_fourth_byte_is_no_transparency(tmp_path):
    path = write_overlays(tmp_path / "a.avi", [overlay(0, 0, 0, 0)], "rawvideo", "bgra")
    assert colours(images(path))[0] == pytest.approx((0, 0, 200), abs=4)


def test_folders_of_frames():
    folder, right = INPUTS / "video-frame-folders/frames", EXPECTED["video-frame-folders"]["right"]
    located = locate_videos([Clip(n, n, "train", (), n) for n in ("kite", "goats.mp4")], folder)
    assert len(located.paths) == right["clips"]
    goats = located.paths["goats.mp4"]
    assert np.abs(colours(images(goats)) - right["example"]["rgb_by_frame"]).max() <= 8
    assert video_files(folder) == [goats, folder / "kite"] and video_files(goats) == [goats]
    assert corrections(goats) == ()


def test_a_folder_of_frames_has_one_series(tmp_path):
    for n in range(12):
        Image.fromarray(picture(n)).save(tmp_path / f"img_{n}.png")
        Image.fromarray(picture(99)).save(tmp_path / f"flow_x_{n}.jpg")
    assert numbers(tmp_path, fps=2, start=4) == [8, 9, 10, 11]
    (tmp_path / "img_5.png").write_text("torn")
    with pytest.raises(BadVideoError, match=r"img_5\.png"):
        numbers(tmp_path)
    (tmp_path / "depth_1.png").touch()
    with pytest.raises(BadVideoError, match="one series of numbered images"):
        numbers(tmp_path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.ts", "a.flv"])
def test_a_late_and_held_picture_in_any_container(tmp_path, name):
    times = list(range(2000, 4000, 250))
    path = write_video(tmp_path / name, rate=4, milliseconds=times, audio=10, options={"bf": "0"})
    assert corrections(path) == ("late-picture", "held-picture")
    assert numbers(path, 1, 0.2, 6) == [0, 0, 0, 4, 7, 7]
    assert numbers(path, 1, 8, 10) == [7, 7]
    assert duration(path) == pytest.approx(10, abs=0.3)
    with pytest.raises(BadVideoError, match="ends before"):
        numbers(path, start=11)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv", "a.h264"])
def test_ordinary_files_need_no_correction(tmp_path, name):
    sound = 0 if name == "a.h264" else 4
    path = write_video(tmp_path / name, 42, size=(854, 480), audio=sound, options={"g": "10"})
    assert corrections(path) == ()
    assert duration(path) == pytest.approx(3.5, abs=0.01)
    if sound:  # A segment may still lie where only the sound goes on.
        assert numbers(path, start=3.7, end=3.8) == [41]


def test_only_a_correction_changes_a_key(tmp_path):
    assert Source("a", tmp_path, "d").key == "d"
    spans = [(None, None), (1, 2)]
    assert len({Source("a", tmp_path, "d", *s, c).key for s in spans for c in [(), ["hdr"]]}) == 4
    (tmp_path / "page.mp4").write_text("<html>")
    assert corrections(tmp_path / "page.mp4") == ()
    with pytest.raises(BadVideoError, match="missing"):
        corrections(tmp_path / "unmounted.mp4")


@pytest.mark.parametrize("fill", [b"", b"\0"])
def test_a_cut_or_half_downloaded_file_is_not_a_held_picture(tmp_path, fill):
    path = write_video(tmp_path / "a.mkv", 120, options={"g": "1"})
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 3] + fill * (len(data) - len(data) // 3))
    with pytest.raises(BadVideoError, match="truncated"):
        numbers(path)


@pytest.mark.parametrize(
    ("size", "how", "named"),
    [
        ((720, 1280), {}, ("untagged-hd",)),
        ((1280, 536), {}, ("untagged-hd",)),
        ((720, 576), {}, ()),
        ((1280, 720), {"setup": tagged(colorspace=6)}, ()),
        ((1280, 720), {"codec": "mjpeg", "pixels": "yuvj420p"}, ()),
        ((1280, 720), {"codec": "png", "pixels": "rgb24"}, ()),
    ],
)
def test_what_counts_as_untagged_hd(tmp_path, size, how, named):
    assert corrections(write_video(tmp_path / "a.mov", 1, size=size, **how)) == named


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p10le"])
def test_ycgco_in_limited_range(tmp_path, pixels):
    red, green, blue = colour = np.array([200, 60, 30])
    y, cg, co = (red + 2 * green + blue) / 4, (2 * green - red - blue) / 4, (red - blue) / 2
    planes = np.array([16 + y * 219 / 255, 128 + cg * 224 / 255, 128 + co * 224 / 255]).round()
    planes = np.tile(planes.astype(np.uint8)[:, None, None], (1, 48, 64))
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 1, {"qp": "1"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, pixels
        stream.codec_context.colorspace = 8
        frame = av.VideoFrame.from_ndarray(planes, "yuv444p").reformat(format=pixels)
        container.mux([*stream.encode(frame), *stream.encode()])
    assert colours(images(tmp_path / "a.mp4"))[0] == pytest.approx(colour, abs=4)


def test_every_colour_matrix_gives_frames_or_a_cause(tmp_path):
    tags = [3, *range(8, 15)]
    paths = [write_video(tmp_path / f"{n}.mkv", 1, setup=tagged(colorspace=n)) for n in tags]
    causes = decode_videos(map(source, paths), tmp_path / "store", 3)
    assert causes.keys() == {"11", "14"} and "ICtCp" in causes["14"]


@pytest.mark.parametrize("error", [av.error.PatchWelcomeError(1, "no"), ValueError("no")])
def test_a_frame_that_cannot_be_drawn_spoils_only_its_video(tmp_path, monkeypatch, error):
    def failing(self, frame, yuv=Painter.yuv):
        if frame.width == 32:
            raise error
        return yuv(self, frame)

    monkeypatch.setattr(Painter, "yuv", failing)
    paths = [write_video(tmp_path / f"{width}.mp4", 1, size=(width, 48)) for width in (32, 64)]
    assert decode_videos(map(source, paths), tmp_path / "store", 3).keys() == {"32"}
