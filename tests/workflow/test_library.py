"""A dataset that has only videos, captioned as a library."""

import json
import shutil
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from tests.bundle.parts import calibrated_bundle
from tests.video.synthetic import scene, slide, textured, write_frames
from tests.workflow import released as old
from tests.workflow.project import counted, jobs_in
from tests.workflow.small import CONFIG
from vidcap.captioning.speech import WHISPER
from vidcap.config.features import FeatureSettings
from vidcap.files.atomic import write_text

LIBRARY = "results/archive/library/theirs.parquet"


@pytest.fixture
def archive(unbuilt, tmp_path, monkeypatch):
    project = unbuilt.at(tmp_path / "project")
    monkeypatch.chdir(unbuilt.folder)  # The backbone's weights are there.
    bundle = calibrated_bundle(tmp_path, FeatureSettings(**CONFIG["features"]["tiny"]), 96)
    for number in range(4):
        frames = scene(number, 15) + scene(10 + number, 15)
        write_frames(project / f"videos/{number % 2}/{number // 2}.mp4", frames)
    (project / "videos/bad.mp4").write_text("not a video")
    project.configure(
        systems={"theirs": {"from": str(bundle)}},
        datasets={"archive": {"videos": "videos", "systems": ["theirs"], "shards": 2}},
    )
    return project


def rows(project, path=LIBRARY):
    return pq.read_table(project / path).to_pylist()


def test_only_videos_that_are_new_or_changed_are_captioned(archive):
    assert "5 videos and no captions" in archive.vidcap("check", "archive", "--no-timing")
    assert counted("Captioned", archive.snakemake()) == 4
    *good, bad = first = rows(archive)
    assert [row["id"] for row in first] == ["0/0.mp4", "0/1.mp4", "1/0.mp4", "1/1.mp4", "bad.mp4"]
    assert bad["caption"] is None and "can't be read" in bad["error"]
    archive.vidcap("caption", "../bundle", "videos", "--jsonl", "same.jsonl", fails=True)
    same = map(json.loads, (archive / "same.jsonl").read_text().splitlines())
    keys = ("path", "start", "end", "caption", "confidence")
    assert [[r[k] for k in keys] for r in first] == [[r[k] for k in keys] for r in same]
    assert (archive / "results/archive/library/theirs.thumbnails/0.js").read_text().count(
        "/9j/"
    ) == 4
    assert not archive.pending(LIBRARY)

    write_frames(archive / "videos/new.mp4", scene(20, 10))
    assert len(archive.pending(LIBRARY)) == 2  # One shard, and the table.
    write_frames(archive / "videos/0/0.mp4", scene(21, 10))
    (archive / "videos/0/1.mp4").rename(archive / "videos/moved.mp4")
    (archive / "videos/1/1.mp4").unlink()
    assert counted("Captioned", archive.snakemake(LIBRARY)) == 2
    after = {row["id"]: row for row in rows(archive)}
    assert [*after] == ["0/0.mp4", "1/0.mp4", "bad.mp4", "moved.mp4", "new.mp4"]
    assert after["0/0.mp4"]["end"] == 1
    assert after["moved.mp4"] == good[1] | {"id": "moved.mp4", "path": "videos/moved.mp4"}

    assert "results/cache/library are kept" in archive.vidcap("clean")
    shutil.rmtree(archive / "results/archive/library")
    assert counted("Captioned", archive.snakemake(LIBRARY)) == 0
    assert rows(archive) == [*after.values()]

    archive.configure(datasets={"archive": {"library": {"every": 2, "min_confidence": 1}}})
    assert counted("Captioned", archive.snakemake(LIBRARY)) == 4
    cut = [row for row in rows(archive) if row["id"] == "moved.mp4"]
    assert [(row["start"], row["end"], row["caption"]) for row in cut] == [
        (0, 2, None),
        (2, 3, None),
    ]
    assert "is under 1" in cut[0]["withheld"]

    archive.configure(
        datasets={"archive": {"library": {"min_confidence": 0.01, "prefix": "ohwx,"}}}
    )
    assert jobs_in(archive.snakemake(LIBRARY)) == {"write_library archive theirs"}
    assert all(row["error"] or row["caption"].startswith("ohwx, ") for row in rows(archive))


def test_a_library_has_the_camera_s_movement(archive):
    write_frames(archive / "videos/0/0.mp4", slide(textured(0), 4, 0))
    archive.configure(datasets={"archive": {"shards": 1, "library": {"camera": True}}})
    archive.snakemake(LIBRARY)
    row = rows(archive)[0]
    assert row["camera"] == "pan right" and row["caption"].endswith(" The camera pans right.")


def test_videos_on_a_disk_that_is_not_mounted_keep_their_rows(archive):
    (archive / "videos/1").rename(archive / "disk")
    (archive / "videos/1").symlink_to("../disk")
    archive.snakemake(LIBRARY)
    before = rows(archive)
    (archive / "disk").rename(archive / "unmounted")
    archive.configure(datasets={"archive": {"shards": 1}})
    assert "videos/1 is a link that leads nowhere" in archive.snakemake(LIBRARY)
    *kept, place = rows(archive)
    assert kept == before and place["path"] == "videos/1" and "leads nowhere" in place["error"]
    assert not archive.pending(LIBRARY)
    archive.vidcap("clean")
    (archive / "unmounted").rename(archive / "disk")
    assert counted("Captioned", archive.snakemake(LIBRARY)) == 0
    assert rows(archive) == before


def test_what_the_last_release_captioned_is_not_captioned_again(archive, tmp_path):
    old.check_out(old.SECOND, source := tmp_path / "release")
    then, library = replace(archive, source=source), {"every": 1, "min_confidence": 0.01}
    archive.configure(datasets={"archive": {"library": library}})
    (archive / "videos/bad.mp4").rename(archive / "bad.mp4")
    command = ["caption", "../bundle", "videos", "--jsonl", "out.jsonl", "--sidecars", "texts"]
    then.snakemake(LIBRARY)
    then.vidcap(*command)
    (archive / "texts/0/0.txt").write_text("Edited.")
    before = rows(archive), (archive / "out.jsonl").read_text()

    assert archive.pending(LIBRARY) <= {"write_library archive theirs"}
    said = archive.vidcap(*command)
    assert "done before: 4" in said and said.count("is kept") == 1
    archive.configure(datasets={"archive": {"shards": 1, "library": {"min_confidence": 0.02}}})
    assert counted("Captioned", archive.snakemake(LIBRARY)) == 0
    after = [{key: row[key] for key in before[0][0]} for row in rows(archive)]
    assert (after, (archive / "out.jsonl").read_text()) == before

    archive.vidcap("caption", "../bundle", "videos", "--sidecars", "texts", "--prefix", "ohwx")
    assert (archive / "texts/0/1.txt").read_text().startswith("ohwx ")
    assert (archive / "texts/0/0.txt").read_text() == "Edited."


def test_what_can_caption_a_dataset(archive, fresh):
    archive.configure(datasets={"plain": {"videos": "videos"}})
    output = archive.snakemake("-n", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "| torch" not in output.replace("  ", "")
    jobs = jobs_in("".join(line for line in output.splitlines(True) if "import time:" not in line))
    assert {"write_library plain pretrained", "write_library archive theirs"} <= jobs
    assert sum(job.startswith("download_model") for job in jobs) == 2
    refused = archive.snakemake("-n", "results/plain/library/xe.parquet", fails=True)
    assert "Ask for results/plain/library/pretrained.parquet" in refused
    assert "write_bundle xe" in fresh.pending("results/mine/library/xe.parquet")


def test_a_library_reads_speech_from_subtitles_and_follows_them(archive):
    def subtitle(text):
        (archive / "videos/0/1.srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{text}\n")

    for name in ("0/0", "1/0", "1/1"):
        (archive / f"videos/{name}.mp4").unlink()
    whisper = archive / f"hub/models--{WHISPER.replace('/', '--')}"  # It is fetched, and not read.
    write_text(whisper / "refs/main", commit := "0" * 40)
    for name in ("config.json", "model.safetensors"):
        write_text(whisper / "snapshots" / commit / name, "")
    hub = {"HF_HUB_CACHE": str(archive / "hub")}
    subtitle("A ratio.")
    archive.configure(datasets={"archive": {"library": {"speech": True}}})
    assert counted("Captioned", archive.snakemake(LIBRARY, env=hub)) == 1
    assert rows(archive)[0]["speech"] == "A ratio."
    subtitle("Mended.")
    assert counted("Captioned", archive.snakemake(LIBRARY, env=hub)) == 1
    assert rows(archive)[0]["speech"] == "Mended."
