import logging
import os
import signal

import pytest

from tests.video.faults import fill_disk, python
from tests.video.synthetic import source, write_video
from vidcap.errors import VidcapError
from vidcap.files.packs import stored_keys
from vidcap.video.source import Source
from vidcap.video.store import decode_videos


@pytest.fixture
def sources(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    return [source(write_video(tmp_path / f"{n}.mp4", 8, first=8 * n)) for n in range(4)]


def test_keys(tmp_path):
    assert Source("a", tmp_path, "d").key == Source("b", tmp_path / "x", "d", 0).key
    assert Source("a", tmp_path, "d", 1, 2).key == Source("a", tmp_path, "d", 1.0, 2.0).key
    spans = [(None, None), (None, 2), (1, 2), (1, None)]
    assert len({Source("a", tmp_path, d, *span).key for d in "de" for span in spans}) == 8


def test_only_new_content_is_decoded(tmp_path, sources, caplog):
    assert decode_videos(sources[:3], tmp_path / "store", 3) == {}
    assert (
        decode_videos([*sources, source(sources[3].path, id="twin")], tmp_path / "store", 3) == {}
    )
    assert "Decoded 1 videos; 3 were already stored" in caplog.text
    assert len(os.listdir(tmp_path / "store")) == 2


def test_the_same_videos_give_the_same_bytes(tmp_path, sources):
    decode_videos(sources, tmp_path / "a", 3)
    decode_videos(sources[::-1], tmp_path / "b", 3)
    (a,), (b,) = (tmp_path / "a").iterdir(), (tmp_path / "b").iterdir()
    assert a.read_bytes() == b.read_bytes()


def test_bad_videos_are_causes(tmp_path, sources):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<html>Not found</html>")
    write_video(tmp_path / "song.mp4", 0, audio=1)
    names = {"missing": "missing", "empty": "empty", "page": "not a video", "song": "no video"}
    bad = [Source(name, tmp_path / f"{name}.mp4", name) for name in names]
    causes = decode_videos([*bad, *sources], tmp_path / "store", 3)
    assert causes.keys() == names.keys()
    assert all(names[id] in cause for id, cause in causes.items())
    assert stored_keys(tmp_path / "store") == {source.key for source in sources}


def test_a_full_disk_is_an_error(tmp_path, sources, monkeypatch):
    fill_disk(monkeypatch)
    with pytest.raises(VidcapError, match="disk is full"):
        decode_videos(sources, tmp_path / "store", 3)
    assert os.listdir(tmp_path / "store") == []


def test_a_killed_job_resumes_at_its_video(tmp_path, sources, caplog):
    job = """
import os, sys
from pathlib import Path
from tests.video.synthetic import source
from vidcap.video import compressed, store

def dying(path, fps, start, end, output, compress=compressed.compress):
    compress(path, fps, start, end, output)
    if path.stem == "2":
        os.kill(os.getpid(), 9)

compressed.compress = dying
folder = Path(sys.argv[1])
store.decode_videos(map(source, sorted(folder.glob("*.mp4"))), folder / "store", 3)
"""
    assert python(job, tmp_path, stdout=None).wait() == -signal.SIGKILL
    assert stored_keys(tmp_path / "store") == {source.key for source in sources[:2]}
    decode_videos(sources, tmp_path / "store", 3)
    assert "Decoded 2 videos; 2 were already stored" in caplog.text
    assert len(list((tmp_path / "store").glob("*.zip"))) == 1
