import errno
import os
import subprocess
import sys

import pytest

from vidcap.errors import VidcapError
from vidcap.files import digests
from vidcap.files.atomic import atomic_path
from vidcap.files.devices import claim
from vidcap.files.formats import Format, read_tsv, write_tsv


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "table.tsv"
    path.write_text("old")
    with pytest.raises(VidcapError, match="disk is full"), atomic_path(path) as scratch:
        scratch.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_format_refuses_newer_foreign_and_cut_files(tmp_path):
    path = tmp_path / "clips.json"
    Format("clips", 2).write(path, {"clips": [1]})
    assert Format("clips", 3).read(path) == {"clips": [1]}
    with pytest.raises(VidcapError, match="Upgrade vidcap"):
        Format("clips", 1).read(path)
    with pytest.raises(VidcapError, match="not a vidcap scores file"):
        Format("scores", 2).read(path)
    path.write_text(path.read_text()[:-5])
    with pytest.raises(VidcapError, match=r"clips\.json is damaged.*Delete it"):
        Format("clips", 2).read(path)


def test_tsv_holds_text_verbatim(tmp_path):
    rows = [{"text": text} for text in ("=1+1", 'a\t"b"\nc', "007", "50% & $5_a")]
    write_tsv(tmp_path / "rows.tsv", ["text"], rows)
    assert read_tsv(tmp_path / "rows.tsv") == rows


def test_a_content_digest_is_remembered_until_the_bytes_may_have_changed(tmp_path, monkeypatch):
    video, memo = tmp_path / "a.mp4", tmp_path / "memo.json"
    video.write_bytes(b"one")
    first = digests.ContentDigests(memo)
    before, status = first.of(video), video.stat()
    first.save()
    with monkeypatch.context() as patch:
        patch.setattr(digests, "file_digest", lambda path: pytest.fail("read again"))
        assert digests.ContentDigests(memo).of(video) == before

    while video.stat().st_ctime_ns == status.st_ctime_ns:
        video.write_bytes(b"two")
        os.utime(video, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert digests.ContentDigests(memo).of(video) != before


def test_jobs_side_by_side_take_different_gpus_and_free_them_when_killed(tmp_path):
    code = (
        "import sys, pathlib; from vidcap.files.devices import claim;"
        "print(claim(['a', 'b'], pathlib.Path(sys.argv[1])), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) for _ in range(2)]
    try:
        taken = {int(job.stdout.readline()): job for job in jobs}
        assert set(taken) == {0, 1}
        taken[1].kill()
        taken[1].wait()
        assert [claim(["a", "b"], tmp_path) for _ in range(3)] == [1, 0, 1]
    finally:
        for job in jobs:
            job.kill()
            job.communicate()
