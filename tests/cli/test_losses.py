"""`vidcap caption` replaces only what it wrote, for that same video, and only with better."""

import errno
import io
import json
import os
import shutil
import tempfile
import threading
from contextlib import chdir
from pathlib import Path

import pytest

from tests.cli.test_caption import run
from tests.cli.test_collection import bundle, clips, encoded, read  # noqa: F401
from tests.video.synthetic import scene, write_frames, write_video
from tests.video.test_damage import fail_reads
from vidcap.cli import caption_output
from vidcap.corpus.clips import Clip, Corpus
from vidcap.corpus.predictions import read_predictions
from vidcap.errors import VidcapError
from vidcap.files import digests
from vidcap.systems.ensemble import Ensemble

# ruff: noqa: F811
JSONL = ("--jsonl", "out.jsonl")


def said(path="out.jsonl"):
    return sorted((r["path"], r["start"], r["caption"], r["confidence"]) for r in read(path))


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_a_persons_subtitles_are_replaced_only_with_overwrite(bundle, format):
    options, file = ["clips/a.mp4", f"--{format}", "--output", "subs"], Path(f"subs/a.{format}")
    withheld = ["--every", 1, "--min-confidence", 1]
    run(bundle, *options, *withheld)
    assert not file.exists()
    run(bundle, *options, "--every", 3)
    run(bundle, *options, "--every", 1)
    ours = file.read_text()
    assert ours.count("-->") == 3
    assert "all of the new captions are withheld" in run(bundle, *options, *withheld).stderr
    assert file.read_text() == ours

    file.write_bytes(theirs := "Écrit à la main.".encode("cp1252"))
    for more in (["--every", 1], withheld):
        result = run(bundle, *options, *more)
        assert (result.stdout, file.read_bytes()) == ("", theirs)
        assert f"{file} is kept" in result.stderr
    run(bundle, *options, "--every", 1, "--overwrite")
    assert file.read_text() == ours


@pytest.mark.parametrize(("folder", "name"), [("two", "C0001.mp4"), ("one", "C0001.mkv")])
def test_another_video_of_the_same_name_takes_nothing_of_the_firsts(bundle, folder, name):
    def caption(folder, name, *more):
        with chdir(folder):
            return run(bundle, name, "--every", 1, "--sidecars", "../caps", *more)

    write_video(Path("one/C0001.mp4"), count=36)
    write_video(Path(folder, name), count=12, first=100)
    caption("one", "C0001.mp4", "--jsonl", "../out.jsonl")
    records, text = read(), Path("caps/C0001.txt").read_text()
    result = caption(folder, name, "--jsonl", "../out.jsonl")
    assert result.exit_code == 1 and "another video's" in result.stderr
    assert Path("caps/C0001.txt").read_text() == text
    *firsts, second = read()
    assert firsts == records and second["location"] == str(Path(folder, name).resolve())
    assert "done before: 1" in caption("one", "C0001.mp4", "--jsonl", "../out.jsonl").stderr
    assert caption(folder, name, "--overwrite").exit_code == 0
    assert Path("caps/C0001.txt").read_text() == second["caption"] + "\n"


def test_another_card_in_the_same_slot_takes_nothing_of_the_firsts(bundle):
    options = ["--every", 1, "--sidecars", "caps", "--srt", "--output", "caps"]
    write_video(Path("card/C1.mp4"), count=36)
    run(bundle, "card", *options)
    before = {file: file.read_text() for file in Path("caps").glob("C1.*")}
    Path("card").rename("first")
    write_video(Path("card/C1.mp4"), count=12, first=100)
    result = run(bundle, "card", *options)
    assert result.exit_code == 1 and "another video's" in result.stderr
    assert len(before) == 2 and before == {file: file.read_text() for file in before}
    assert run(bundle, "first", *options, "--prefix", "ohwx").exit_code == 0  # Wherever it is now.
    assert all("ohwx" in file.read_text() for file in before)


@pytest.mark.parametrize("least", [0, 1])
def test_a_failed_or_withheld_video_is_scored_alike_in_each_form(bundle, least):
    ids = ("a", "b", "c é", "d")
    corpus = Corpus(tuple(Clip(id, f"{id}.mp4", "test", ("someone walks",), id) for id in ids))
    options = [*JSONL, "--json", "--sidecars", "caps", "--min-confidence", least]
    Path("out.json").write_text(run(bundle, "clips", *options).stdout)
    run(bundle, "clips", "--every", 60, "--vtt", "--output", "subs", "--min-confidence", least)
    expected = read_predictions(Path("out.jsonl"), corpus)
    assert len(expected) == 4 and not expected["b"] and bool(expected["a"]) != least
    for form in ("out.json", "caps", "subs"):
        assert read_predictions(Path(form), corpus) == expected
    assert least or read_predictions(Path("caps/deep"), corpus) == {"c é": expected["c é"]}


def test_a_video_that_cannot_be_read_for_a_moment_keeps_its_records(bundle, encoded, monkeypatch):
    def refuse(path):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    options = ["clips/a.mp4", "--every", 1, *JSONL, "--sidecars", "caps"]
    run(bundle, *options)
    before = read(), Path("caps/a.txt").read_text()
    encoded.clear()
    with monkeypatch.context() as patch:
        os.utime("clips/a.mp4")
        patch.setattr(digests, "file_digest", refuse)
        result = run(bundle, *options)
    assert result.exit_code == 1 and "Permission denied" in result.stderr
    assert run(bundle, *options).exit_code == 0
    assert (read(), Path("caps/a.txt").read_text()) == before and not encoded


def test_a_changed_videos_records_go_only_once_it_has_new_ones(bundle):
    run(bundle, "clips/a.mp4", *JSONL)
    (old,) = read()
    Path("out.jsonl").chmod(0o600)
    Path("clips/a.mp4").write_text("half copied")
    run(bundle, "clips/a.mp4", *JSONL)
    assert read()[0] == old and read()[1]["error"]
    write_video(Path("clips/a.mp4"), count=12)
    run(bundle, "clips/a.mp4", *JSONL)
    assert [record["end"] for record in read()] == [1]
    assert read(".out.jsonl.replaced") == [old]
    assert {Path(name).stat().st_mode & 0o77 for name in ("out.jsonl", ".out.jsonl.replaced")} == {
        0
    }


def test_renaming_swapping_and_moving_cost_nothing(bundle, encoded, tmp_path, monkeypatch):
    Path("clips/b.mp4").unlink()
    run(bundle, "clips", "--every", 1, *JSONL)
    encoded.clear()
    for old, new in [("a.mp4", "x"), ("d.mp4", "a.mp4"), ("x", "d.mp4"), ("deep", "deeper")]:
        Path("clips", old).rename(Path("clips", new))
    run(bundle, "clips", "--every", 1, *JSONL)
    Path("moved").mkdir()
    for name in ("clips", "out.jsonl"):
        shutil.move(name, "moved")
    monkeypatch.chdir("moved")
    run(bundle, "clips", "--every", 1, *JSONL)
    assert not encoded
    run(bundle, "clips", "--every", 1, "--jsonl", "clean.jsonl")
    assert said() == said("clean.jsonl")


def test_a_copy_takes_nothing_from_a_disk_that_is_not_mounted(bundle):
    write_video(Path("disk/e.mp4"), first=50)
    Path("clips/disk").symlink_to("../disk")
    run(bundle, "clips", *JSONL)
    before = read()
    shutil.copy("disk/e.mp4", "clips")
    Path("disk").rename("unmounted")
    assert "clips/disk is a link that leads nowhere" in run(bundle, "clips", *JSONL).stderr
    assert read()[:-1] == before and read()[-1]["path"] == "clips/e.mp4"


@pytest.mark.parametrize("cuts", [["--every", 2], ["--shots"]])
def test_a_read_error_midway_is_tried_again_from_where_it_was(bundle, encoded, monkeypatch, cuts):
    path = write_frames(Path("film.mkv"), [f for seed in range(20) for f in scene(seed, 20)])
    run(bundle, path, *cuts, "--jsonl", "clean.jsonl")
    opened = Ensemble.describe
    with monkeypatch.context() as patch:
        if "--shots" in cuts:
            fail_reads(patch, path.absolute(), 0.9)
        else:  # Once its length is known.
            patch.setattr(
                Ensemble, "describe", lambda *a: fail_reads(patch, path.absolute(), 0) or opened(*a)
            )
        assert run(bundle, path, *cuts, *JSONL).exit_code == 1
    *before, error = read()
    assert "Input/output error" in error["error"] and (before or "--shots" in cuts)
    encoded.clear()
    assert run(bundle, path, *cuts, *JSONL).exit_code == 0
    assert said() == said("clean.jsonl")
    assert encoded[0][1] == (before[-1]["end"] if before else 0)


def test_a_video_that_is_replaced_midway_gets_no_captions_of_the_other(bundle, monkeypatch):
    write_video(Path("long.mp4"), count=240)
    write_video(Path("other.mp4"), count=240, first=9)
    run(bundle, "long.mp4", "--every", 1, "--jsonl", "old.jsonl")
    calls, describe = [], Ensemble.describe

    def replacing(*arguments):
        calls.append(1)
        if len(calls) == 3:
            os.replace("other.mp4", "long.mp4")
        return describe(*arguments)

    monkeypatch.setattr(Ensemble, "describe", replacing)
    assert "changed while it was read" in run(bundle, "long.mp4", "--every", 1, *JSONL).stderr
    assert read()[:-1] == read("old.jsonl")[:9]
    run(bundle, "long.mp4", "--every", 1, *JSONL)
    run(bundle, "long.mp4", "--every", 1, "--jsonl", "new.jsonl")
    assert said() == said("new.jsonl") != said("old.jsonl")


def test_overwrite_begins_a_file_of_other_settings_anew_and_then_goes_on(bundle):
    run(bundle, "clips/a.mp4", *JSONL)
    old = read()
    run(bundle, "clips/b.mp4", "--every", 1, *JSONL, "--overwrite")  # It has nothing better yet.
    assert read()[:1] == old
    run(bundle, "clips/a.mp4", "--every", 1, *JSONL, "--overwrite")
    assert [record["end"] for record in read() if record["caption"]] == [1, 2, 3]
    again = run(bundle, "clips/a.mp4", "--every", 1, *JSONL, "--overwrite")
    assert "done before: 1" in again.stderr


def test_a_pipe_is_an_error_and_no_hang(bundle):
    os.mkfifo("clips/pipe.mp4")
    assert "is a pipe" in run(bundle, "clips", *JSONL).stderr
    assert sum(bool(record["caption"]) for record in read()) == 3


def test_a_subfolder_that_cannot_be_listed_stops_no_other(bundle, monkeypatch):
    def scandir(path, real=os.scandir):  # Root may list anything.
        if str(path).endswith("deep"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    result = run(bundle, "clips", *JSONL)
    assert result.exit_code == 1 and "clips/deep cannot be listed" in result.stderr
    assert [r["path"] for r in read() if r["caption"]] == ["clips/a.mp4", "clips/d.mp4"]


def test_joined_mpeg_ts_is_read_in_linear_time(bundle, monkeypatch):
    class Counted(io.FileIO):
        def read(self, size=-1):
            sizes.append(len(data := super().read(size)))
            return data

    def opened(path, *arguments, real=Path.open, **options):
        return Counted(path) if path.suffix == ".ts" else real(path, *arguments, **options)

    part = write_video(Path("part.ts"), 720, options={"g": "24"}).read_bytes()
    for copies in (2, 8):
        Path(f"{copies}.ts").write_bytes(part * copies)
    monkeypatch.setattr(Path, "open", opened)
    work = {}
    for copies in (2, 8):
        sizes = []
        assert len(run(bundle, f"{copies}.ts", "--every", 10).stdout.splitlines()) == 6 * copies
        work[copies] = sum(sizes)
    assert work[8] < 6 * work[2]  # Quadratic would be 16.


@pytest.mark.parametrize("stem", ["n" * 251, "猫" * 83])
def test_the_longest_name_gets_its_files(bundle, stem):
    shutil.copy("clips/a.mp4", f"{stem}.mp4")
    assert run(bundle, f"{stem}.mp4", "--sidecars", ".", "--jsonl", f"{stem}.j").exit_code == 0
    assert Path(f"{stem}.txt").read_text() == read(f"{stem}.j")[0]["caption"] + "\n"


def test_nothing_is_captioned_for_a_folder_that_cannot_be_written_to(bundle, encoded, monkeypatch):
    def probe(dir, real=tempfile.TemporaryFile, **options):  # Root may write anywhere.
        if dir.name in ("locked", "deep"):
            raise OSError(errno.EROFS, "Read-only file system")
        return real(dir=dir, **options)

    monkeypatch.setattr(tempfile, "TemporaryFile", probe)
    Path("locked").mkdir()
    for options in (["--sidecars", "locked/new"], ["--srt", "--shots", "--output", "locked"]):
        with pytest.raises(VidcapError, match="locked can't be written to"):
            run(bundle, "clips", *options)
    assert not encoded
    assert "clips/deep can't be written to" in run(bundle, "clips", "--sidecars", "clips").stderr
    assert [name for name, _ in encoded] == ["a.mp4", "d.mp4"]


def test_json_is_valid_with_a_name_that_is_not_utf8(bundle):
    name = shutil.copy("clips/a.mp4", os.fsdecode(b"caf\xe9.mp4"))
    assert json.loads(run(bundle, name, "--json").stdout_bytes.decode())[0]["path"] == name


def test_a_log_shows_life_before_the_first_caption(bundle, monkeypatch):
    told, tell, describe = threading.Event(), caption_output.tell, Ensemble.describe
    monkeypatch.setattr(caption_output, "FIRST_SIGN", 0)
    monkeypatch.setattr(caption_output, "tell", lambda *words: tell(*words) or told.set())
    monkeypatch.setattr(Ensemble, "describe", lambda *given: told.wait(30) and describe(*given))
    assert "vidcap: 0 of 1 videos done." in run(bundle, "clips/a.mp4").stderr
