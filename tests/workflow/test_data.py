"""Data as users have it: absent, damaged, packed, remote, or in awkward places."""

import functools
import http.server
import re
import shutil
import threading

import pytest

from tests.workflow.project import TABLE, jobs_in
from vidcap.corpus.clips import load_clips
from vidcap.features.file import FeatureFile

FRAMES = "results/mine/frames/3fps/val-0.json"


def message(output):
    """What is said beyond Snakemake's opening lines."""
    assert "vidcap: " in output, output
    return output[output.index("vidcap: ") :].strip().splitlines()


def test_missing_data_is_a_few_lines_on_what_to_get(fresh):
    # That it leaves other datasets alone shows in every other test: none has MSR-VTT.
    lines = message(fresh.snakemake("-n", "results/tables/msrvtt.tsv", fails=True))
    assert len(lines) <= 6
    assert "resources/msrvtt/annotations/" in str(lines) and "resources/msrvtt/videos/" in str(
        lines
    )


@pytest.mark.parametrize(
    ("settings", "target", "said"),
    [
        ({"sedes": [1]}, TABLE, 'Did you mean "seeds"?'),
        ({}, "results/tables/mien.tsv", 'Did you mean "mine"?'),
        ({"videos": "models"}, TABLE, "lacks 28 of the 28 videos"),
        ({"entailment": {"model": "./absent"}}, TABLE, "absent: No such file"),
    ],
)
def test_a_mistake_is_a_short_message_before_any_job(fresh, settings, target, said):
    fresh.configure_dataset(**settings)
    output = fresh.snakemake(target, fails=True)
    assert said in output and len(message(output)) <= 3, output
    assert not jobs_in(output)


def test_bad_videos_are_reported_and_the_run_goes_on(project):
    project.configure_dataset(systems="xe")
    (project / "data/videos/clip0000.mp4").write_bytes(b"")
    cut = project / "data/videos/clip0005.mp4"
    cut.write_bytes(cut.read_bytes()[:500])
    output = project.snakemake(TABLE)

    report = (project / "results/mine/data_report.tsv").read_text()
    assert re.search(r"train.clip0000.*empty", report) and re.search(r"test.clip0005", report)
    assert {row["split"]: row["videos"] for row in project.read_tsv(TABLE)} == {
        "val": "4",
        "test": "3",
    }
    assert "The test split is incomplete: 3 of its 4 videos" in output


def test_too_many_bad_videos_stop_the_run(project):
    for number in (5, 12, 19):
        (project / f"data/videos/clip{number:04}.mp4").write_text(f"<html>{number}</html>")
    output = project.snakemake("results/mine/features/tiny/test.h5", fails=True)
    assert "3 videos can't be used, which is too many" in output
    assert "clip0019" in output and "max_bad_videos" in output


def test_archives_in_a_home_with_spaces_and_accents(unbuilt, tmp_path):
    project, home = unbuilt.copy(tmp_path / "mon projet d'été"), tmp_path / "chez Zoé"
    shutil.make_archive(home / "les vidéos", "gztar", project / "data/videos")
    shutil.make_archive(home / "légendes", "zip", project / "data", "captions.csv")
    shutil.rmtree(project / "data")
    project.configure(cache="~/mémoire cache")
    project.configure_dataset(annotations="~/légendes.zip", videos="~/les vidéos.tar.gz")
    env = {"HOME": str(home)}
    assert "Decoded 4 videos" in project.vidcap("run", FRAMES, env=env)
    assert list(home.glob("mémoire cache/frames/*/*.zip"))

    project.vidcap("clean", env=env)
    assert list(project.folder.glob("resources/unpacked/**/*.mp4"))
    (home / "les vidéos.tar.gz").unlink()
    project.vidcap("clean", env=env)
    assert not list(project.folder.glob("resources/unpacked/*"))


def test_urls_are_downloaded_once_and_not_by_a_dry_run(project, tmp_path):
    served = (project / "data").rename(tmp_path / "served")
    shutil.make_archive(served / "videos", "zip", served / "videos")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, env = f"http://127.0.0.1:{server.server_port}", {"no_proxy": "127.0.0.1"}
        project.configure_dataset(annotations=f"{url}/captions.csv", videos=f"{url}/videos.zip")
        try:
            refusal = project.snakemake(TABLE, "-n", fails=True, env=env)
            assert "results/mine/downloads.txt" in refusal
            project.snakemake("results/mine/downloads.txt", env=env)
        finally:
            server.shutdown()
    assert project.pending() == set()  # The same bytes as before, and the server is gone.


def test_a_training_copy_of_a_test_video_is_left_out_and_a_near_copy_is_reported(project):
    project.configure_dataset(systems="nearest")
    shutil.copy(project / "data/videos/clip0000.mp4", project / "data/videos/clip0005.mp4")
    with (project / "data/videos/clip0012.mp4").open("wb") as other_bytes:
        other_bytes.write((project / "data/videos/clip0001.mp4").read_bytes() + b"\0\0\0\10free")
    output = project.snakemake(TABLE, "results/reports/mine.html")

    trained = FeatureFile(project / "results/mine/features/tiny/train.h5").ids
    assert len(trained) == 19 and "clip0000" not in trained
    assert [row["videos"] for row in project.read_tsv(TABLE)] == ["4", "4"]
    report = (project / "results/mine/data_report.tsv").read_text()
    assert "test\tclip0005\tclip0000\tthe same file, which is left out of training" in report
    assert "test\tclip0012\tclip0001\tfeatures at cosine 1.0" in report
    pages = ("tables/mine.md", "tables/mine.tex", "reports/mine.html")
    *tables, page = ((project / "results" / page).read_text() for page in pages)
    for text in (output, page):
        assert "left out of training, such as clip0000, which is clip0005" in text
    for text in (output, page, *tables):
        assert "Of the 4 test videos, 1 looks nearly the same as a training video" in text


def test_no_fold_trains_on_a_copy_of_what_it_holds_out(fresh):
    same = {f"clip{number:04}" for number in (0, 1, 3, 4, 6, 7)}  # All are training clips.
    for id in same - {"clip0000"}:
        shutil.copy(fresh / "data/videos/clip0000.mp4", fresh / f"data/videos/{id}.mp4")
    fresh.configure_dataset(folds=2)
    files = [
        f"results/mine/{part}.json"
        for part in ("corpus/train", "fold0/corpus/train", "fold0/corpus/test")
    ]
    fresh.snakemake(*files)
    whole, train, test = ({clip.id for clip in load_clips(fresh / file)} & same for file in files)
    assert whole == same and set() < test < same and not train
