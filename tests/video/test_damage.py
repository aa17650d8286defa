"""A disk's errors may pass, a file's damage stays, and neither is taken for a shorter video."""

import errno
import io
import os
from pathlib import Path

import pytest

from tests.video.synthetic import numbers, source, write_video
from vidcap.config.features import FeatureSettings
from vidcap.errors import VidcapError
from vidcap.features.extract import extract_features
from vidcap.files.digests import ContentDigests
from vidcap.files.packs import stored_keys
from vidcap.video.compressed import compress
from vidcap.video.picture import Geometry
from vidcap.video.reader import duration
from vidcap.video.sampling import choose
from vidcap.video.seek import SoughtFrames
from vidcap.video.source import BadVideoError
from vidcap.video.store import decode_videos

KEYED = {"g": "12"}


def two_frames(path):
    sought = SoughtFrames(path, 3, None, None, Geometry.capped)
    return list(sought.images(choose(sought.count, 2, "even")))


def fail_reads(monkeypatch, path, share, error=None):
    """Decoding gets an I/O error whenever it reads the byte that lies this far into the file."""
    place = int(share * path.stat().st_size)

    class Failing(io.FileIO):
        def read(self, size=-1):
            if self.tell() == place:
                raise error or OSError(errno.EIO, os.strerror(errno.EIO))
            return super().read(min(size, place - self.tell()) if self.tell() < place else size)

    def opened(self, *arguments, real=Path.open, **options):
        return Failing(self) if self == path else real(self, *arguments, **options)

    monkeypatch.setattr(Path, "open", opened)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts", "a.flv", "a.h264"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_read_error_may_pass(tmp_path, monkeypatch, capfd, name, share):
    path = write_video(tmp_path / name, 240, options=KEYED)
    with monkeypatch.context() as patch:
        fail_reads(patch, path, share)
        with pytest.raises(BadVideoError, match="Input/output error") as caught:
            numbers(path)
        assert caught.value.may_pass
    assert numbers(path) == list(range(0, 240, 4))
    assert "Traceback" not in capfd.readouterr().err


def test_an_interrupt_during_a_read_is_not_the_video_s_end(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.ts", 240)
    fail_reads(monkeypatch, path, 0.5, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        numbers(path)


@pytest.mark.parametrize("stage", ["frames", "features"])
def test_a_read_error_is_neither_stored_nor_listed_as_a_bad_video(tmp_path, monkeypatch, stage):
    sources = [source(write_video(tmp_path / f"{n}.ts", 120, first=n)) for n in range(2)]
    settings = FeatureSettings(backbone="tests.features.plugins:Numbers")

    def run():
        if stage == "frames":
            return decode_videos(sources, tmp_path / "store", 3)
        return extract_features(sources, None, tmp_path / "store", settings, "cpu")

    with monkeypatch.context() as patch:
        fail_reads(patch, sources[1].path, 0.5)
        with pytest.raises(VidcapError, match=r"1\.ts.*Input/output error.*run again"):
            run()
    assert stored_keys(tmp_path / "store") == {sources[0].key}
    assert run() == {} and len(stored_keys(tmp_path / "store")) == 2


def test_a_full_disk_is_not_blamed_on_the_video(tmp_path):
    class Full(io.BytesIO):
        def write(self, data):
            if self.tell():
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    with pytest.raises(OSError, match="No space"):
        compress(write_video(tmp_path / "a.mp4"), 3, None, None, Full())


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.mp4")
    with pytest.raises(BadVideoError, match="it is a pipe") as caught:
        duration(path)
    assert not caught.value.may_pass
    with pytest.raises(OSError, match="is a pipe"):
        ContentDigests().of(path)


def zeroed(path, first, last):
    data = bytearray(path.read_bytes())
    first, last = int(first * len(data)), int(last * len(data))
    data[first:last] = bytes(last - first)
    (copy := path.with_stem("zeroed")).write_bytes(data)
    return copy


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("a.mp4", {"codec": "mpeg4"}),
        ("a.mkv", {"audio": 20}),
        ("a.webm", {"codec": "libvpx"}),
        ("a.ts", {}),
        ("a.flv", {}),
    ],
)
def test_a_video_with_much_of_it_zeroed_is_refused_however_it_is_read(tmp_path, name, how):
    path = write_video(tmp_path / name, 240, options=KEYED, **how)
    for read in (numbers, two_frames, lambda path: numbers(path, start=7, end=8)):
        with pytest.raises(BadVideoError, match=r"are broken|is damaged") as caught:
            read(zeroed(path, 0.2, 0.6))
        assert not caught.value.may_pass
    slightly = zeroed(path, 0.5, 0.53)
    assert len(numbers(slightly)) == 60 and numbers(slightly, start=10, end=14)


@pytest.mark.parametrize(
    ("name", "audio"), [("a.mkv", 0), ("a.mkv", 60), ("a.ts", 0), ("a.ts", 60), ("a.flv", 0)]
)
def test_a_screen_recording_s_pauses_are_no_damage(tmp_path, caplog, name, audio):
    times = [8000 * (n // 4) + 40 * (n % 4) for n in range(32)]
    path = write_video(tmp_path / name, rate=25, milliseconds=times, audio=audio)
    assert numbers(path, 1, 1, 10) == [3] * 7 + [4, 7]
    assert len(numbers(path, 1)) > 55 and not caplog.text
