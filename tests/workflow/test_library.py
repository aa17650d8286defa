"""A dataset that has only videos, captioned as a library."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

from tests.bundle.parts import calibrated_bundle
from tests.video.synthetic import scene, write_frames
from tests.workflow.project import counted, jobs_in
from tests.workflow.small import CONFIG
from vidcap.config.features import FeatureSettings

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

    assert "library" in archive.vidcap("clean")  # The two that are gone.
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
