"""Subtitles that can't be read stop no other video of a library."""

import errno
import io
from types import SimpleNamespace

from vidcap.captioning.library import caption_sources
from vidcap.captioning.records import Request
from vidcap.files.digests import ContentDigests
from vidcap.project import library
from vidcap.video.source import Source


def test_a_shard_is_planned_and_its_job_names_the_file(tmp_path, monkeypatch):
    def refuse(file, *arguments, real=io.open, **options):  # Root may read anything.
        if str(file).endswith(".srt"):
            raise PermissionError(errno.EACCES, "Permission denied", str(file))
        return real(file, *arguments, **options)

    for name in ("a.mp4", "a.srt"):
        (tmp_path / name).write_text(name)
    videos, request = [Source("a", tmp_path / "a.mp4", "content")], Request(speech=True)
    monkeypatch.setattr(library, "_shards", lambda *_: {"all-0": videos})
    monkeypatch.setattr(library, "_request", lambda *_: request)

    def planned():
        plan = SimpleNamespace(project=SimpleNamespace(digests=ContentDigests()))
        return library.sources(plan, SimpleNamespace(system="any", shard="all-0"))

    with monkeypatch.context() as patch:
        for name in ("io.open", "builtins.open"):
            patch.setattr(name, refuse)
        refused = planned()
        outcome = caption_sources(
            videos,
            tmp_path / "store",
            lambda _: (x for x in ()),
            ContentDigests(),
            {},
            request.beside,
        )
    assert "a.srt" in outcome.failed["a"] and outcome.unfinished == ["a"]
    assert refused.value == videos and refused.identity != planned().identity
