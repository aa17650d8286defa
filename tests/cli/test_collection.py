"""`vidcap caption` on a collection: records, resuming, sidecars, shots and confidence."""

import fcntl
import json
import multiprocessing
import os
import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from tests.bundle.parts import calibrated_bundle, simple_bundle
from tests.cli.child import command
from tests.cli.test_caption import run
from tests.features.plugins import plugin
from tests.video.synthetic import scene, write_frames, write_video
from vidcap.captioning import on_features
from vidcap.captioning.pipeline import Task
from vidcap.captioning.trained import Trained
from vidcap.errors import VidcapError
from vidcap.systems.ensemble import Ensemble
from vidcap.systems.system import Description


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return calibrated_bundle(tmp_path_factory.mktemp("system"), plugin("Numbers"), 2)


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, first in {"a.mp4": 0, "deep/c é.mkv": 200, "d.mp4": 100}.items():
        write_video(Path("clips", name), count=36, first=first)
    Path("clips/b.mp4").write_text("not a video")


@pytest.fixture
def encoded(monkeypatch):
    """The name and the start of each piece that is decoded."""
    seen, encode = [], on_features.encode_clips

    def watched(encoders, clips):
        for result in encode(encoders, clips):
            if clip := getattr(result, "clip", None):
                seen.append((clip.path.name, clip.start))
            yield result

    monkeypatch.setattr(on_features, "encode_clips", watched)
    return seen


def read(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def test_a_second_run_does_only_what_is_new_or_changed(bundle, encoded, monkeypatch):
    result = run(bundle, "clips", "--jsonl", "out.jsonl")
    a, bad, d, c = first = read()
    assert (result.exit_code, result.stdout) == (1, "")
    assert (a["path"], a["start"], a["end"], c["path"]) == (
        "clips/a.mp4",
        0,
        3,
        "clips/deep/c é.mkv",
    )
    assert f"{a['path']}\t{a['caption']}\n" == run(bundle, a["path"]).stdout
    assert 0 < a["confidence"] < 1
    assert (bad["caption"], bad["confidence"]) == (None, None)
    assert "b.mp4: it can't be read" in bad["error"]

    os.utime("clips/a.mp4", (0, 0))
    with monkeypatch.context() as patch:
        patch.delattr(Trained, "load")  # No model is loaded.
        again = run(bundle, Path("clips").absolute(), "clips/a.mp4", "--jsonl", "out.jsonl")
    assert read() == first
    assert again.exit_code == 1 and "failed: 1, done before: 4" in again.stderr

    encoded.clear()
    write_video(Path("clips/b.mp4"))
    write_video(Path("clips/d.mp4"), count=12)
    write_video(Path("clips/e.mp4"))
    assert run(bundle, "clips", "--jsonl", "out.jsonl").exit_code == 0
    assert [name for name, _ in encoded] == ["b.mp4", "d.mp4", "e.mp4"]
    assert read()[:2] == [a, c]
    assert [(r["path"], r["end"]) for r in read()[2:]] == [
        ("clips/b.mp4", 2),
        (d["path"], 1),
        ("clips/e.mp4", 2),
    ]


def test_a_torn_line_is_mended_and_a_video_goes_on_from_where_it_was(bundle, encoded):
    options = ["clips", "--every", 1, "--jsonl", "out.jsonl"]
    run(bundle, *options)
    whole = Path("out.jsonl").read_bytes()
    second = whole.index(b"\n", whole.index(b"\n") + 1)
    within_a_letter = whole.index("é".encode()) + 1
    for torn in (
        whole[:4],
        whole[:within_a_letter],
        whole[:second],
        whole[: second + 1] + bytes(9),
    ):
        encoded.clear()
        Path("out.jsonl").write_bytes(torn)
        run(bundle, *options)
        assert Path("out.jsonl").read_bytes() == whole
    assert encoded[:2] == [("a.mp4", 2), ("d.mp4", 0)]


def test_killed_ten_times_it_ends_with_the_records_of_an_unbroken_run(bundle):
    for number in range(12):
        scenes = [frame for seed in range(3) for frame in scene(3 * number + seed, 12)]
        write_frames(Path(f"clips/{number}.mp4"), scenes * 2)
    run(bundle, "clips", "--shots", "--jsonl", "whole.jsonl")
    context = multiprocessing.get_context("forkserver")  # So that torch is imported only once.
    context.set_forkserver_preload(
        [
            "pytest",
            "scenedetect",
            "vidcap.captioning.on_features",
            "vidcap.models.trained",
            "vidcap.cli.main",
        ]
    )
    arguments = f"caption {bundle} clips --shots --jsonl out.jsonl --device cpu --trust-code"
    chance, out, killed = random.Random(0), Path("out.jsonl"), 0
    out.touch()
    for size in sorted(chance.sample(range(Path("whole.jsonl").stat().st_size // 2), 10)):
        child = context.Process(target=command, args=[arguments.split()])
        child.start()
        while child.is_alive() and out.stat().st_size <= size:
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.02))
        child.kill()
        child.join()
        killed += child.exitcode == -signal.SIGKILL
    assert killed >= 5  # A quick machine may finish before the last kills.
    run(bundle, "clips", "--shots", "--jsonl", out)
    assert read() == read("whole.jsonl")


def test_a_file_that_is_not_this_runs_is_refused_untouched(bundle, tmp_path):
    run(bundle, "clips", "--jsonl", "out.jsonl")
    ours = Path("out.jsonl").read_bytes() + b'{"path": "torn'
    other = simple_bundle(tmp_path / "other", plugin("Numbers"), 2)
    for content, arguments, message in [
        (ours, [other], "another model"),
        (ours, [bundle, "--beam", 1], "other settings"),
        (b"my only notes", [bundle], "line 1: this is not a record"),
        (b'{"path": "a.mp4", "caption": "mine"}', [bundle], "line 1: this is not a record"),
    ]:
        Path("out.jsonl").write_bytes(content)
        with pytest.raises(VidcapError, match=message):
            run(*arguments, "clips", "--jsonl", "out.jsonl")
        assert Path("out.jsonl").read_bytes() == content
    with open("out.jsonl") as held, pytest.raises(VidcapError, match="Another run"):
        fcntl.flock(held, fcntl.LOCK_EX)
        run(bundle, "clips", "--jsonl", "out.jsonl")


def test_a_name_that_is_not_utf8(bundle):
    name = shutil.copy("clips/a.mp4", os.fsdecode(b"caf\xe9.mp4"))
    for _ in range(2):
        assert run(bundle, name, "--jsonl", "out.jsonl", "--sidecars", "text").exit_code == 0
    assert [record["path"] for record in read()] == [name]


def test_json_is_whole_after_ctrl_c(bundle, monkeypatch):
    original = Task.run

    def interrupted(*arguments):
        yield next(original(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(Task, "run", interrupted)
    result = run(bundle, "clips", "--json")
    assert result.exit_code != 0
    assert [[*record] for record in json.loads(result.stdout)] == [
        ["path", "caption", "confidence"]
    ]


def test_sidecars_replace_their_own_kind_and_never_a_persons(bundle):
    Path("clips/d.txt").write_text("Written by hand.")
    result = run(bundle, "clips", "--sidecars", "clips", "--jsonl", "out.jsonl")
    a, _, _, c = read()
    assert Path("clips/a.txt").read_text() == a["caption"] + "\n"
    assert Path("clips/deep/c é.txt").read_text() == c["caption"] + "\n"
    assert not Path("clips/b.txt").exists()
    assert "d.txt is kept" in result.stderr

    Path("clips/deep/c é.txt").write_text("Corrected.")
    run(bundle, "clips", "--sidecars", "clips", "--every", 1)
    assert len(Path("clips/a.txt").read_text().splitlines()) == 3
    run(bundle, "clips", "--sidecars", "clips", "--min-confidence", 1)
    assert len(Path("clips/a.txt").read_text().splitlines()) == 3  # Nothing is no better.
    Path("clips/a.txt").unlink()
    left = {file.read_text() for file in Path("clips").rglob("*.txt")}
    assert left == {"Written by hand.", "Corrected."}

    run(bundle, "clips", "--sidecars", "later", "--jsonl", "out.jsonl")  # From the old records.
    assert Path("later/a.txt").read_text() == a["caption"] + "\n"


def test_shots_that_say_the_same_are_merged_in_every_output(bundle, monkeypatch):
    write_frames(Path("film.mp4"), [frame for seed in range(5) for frame in scene(seed, 15)])
    said = ["A man is running.", "the man running", "A dog barks.", "A cat barks.", "A cat barks."]

    def printed(*options):
        texts = iter(said)
        monkeypatch.setattr(
            Ensemble,
            "describe",
            lambda self, batch, *_: [
                Description(None, None, [(next(texts), 0)], []) for _ in batch
            ],
        )
        return run(bundle, "film.mp4", "--shots", *options).stdout

    expected = [(0, 3, said[0]), (3, 4.5, said[2]), (4.5, 7.5, said[3])]
    assert printed() == "".join(f"film.mp4\t{a:.3f}\t{b:.3f}\t{text}\n" for a, b, text in expected)
    listed = json.loads(printed("--json", "--jsonl", "out.jsonl", "--sidecars", "."))
    for records in (listed, read()):
        assert [(each["start"], each["end"], each["caption"]) for each in records] == expected
    assert [each["last"] for each in read()] == [False, False, True]
    assert Path("film.txt").read_text().splitlines() == [text for *_, text in expected]
    assert "2\n00:00:03,000 --> 00:00:04,500\nA dog barks.\u2060\u2060\n\n3\n" in printed("--srt")
    assert "\n\n00:00:04.500 --> 00:00:07.500\nA cat barks.\n" in printed("--vtt")


def test_a_video_that_breaks_midway_keeps_its_first_shots(bundle):
    path = write_frames(Path("film.mkv"), scene(0, 300))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    result = run(bundle, path, "clips/a.mp4", "--shots", "--every", 4, "--jsonl", "out.jsonl")
    *before, failure = (each for each in read() if each["path"] == "film.mkv")
    assert before and all(each["caption"] for each in before)
    assert "truncated" in failure["error"] and failure["last"]
    assert read()[-1]["caption"] and result.exit_code == 1


def test_a_doubtful_caption_is_withheld_and_the_record_says_why(bundle):
    write_frames(
        Path("noise.mp4"), np.random.default_rng(0).integers(0, 256, (20, 64, 96, 3), "uint8")
    )
    options = ["noise.mp4", "clips/a.mp4", "--min-confidence", 0.1]
    assert run(bundle, *options, "--jsonl", "out.jsonl").exit_code == 0
    noise, real = read()
    assert (noise["caption"], noise["doubt"]) == (None, "the picture is noise")
    assert noise["withheld"].endswith(f"confidence, {noise['confidence']:g}, is under 0.1")
    assert real["caption"] and "withheld" not in real
    result = run(bundle, *options)
    assert result.stdout == f"clips/a.mp4\t{real['caption']}\n"
    assert "noise.mp4: the caption from 0 s is withheld: the picture is noise" in result.stderr
