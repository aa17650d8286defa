"""`vidcap score` on a model's own segments."""

import json

import pytest
from typer.testing import CliRunner

from tests.metrics.coco_install import replace_java
from vidcap.cli.main import app
from vidcap.errors import VidcapError

DOG, CAT, HEN = "Brown dogs chase red balls.", "Two cats drink warm milk.", "Old hens lay big eggs."
FIRST = {
    "v_a": {"duration": 40, "timestamps": [[0, 10], [10, 20]], "sentences": [DOG, CAT]},
    "v_b": {"duration": 9, "timestamps": [[1, 9]], "sentences": [HEN]},
}
OURS = [(0, 8, DOG), (12, 16, CAT), (30, 40, HEN)]  # Their overlaps are 0.8, 0.4 and 0.


def submission(**videos):
    results = {
        id: [{"sentence": text, "timestamp": [start, end]} for start, end, text in own]
        for id, own in videos.items()
    }
    return json.dumps({"version": "VERSION 1.0", "results": results, "external_data": {}})


def records(*more):
    own = [{"path": "in/v_a.mp4", "start": s, "end": e, "caption": text} for s, e, text in OURS]
    return "".join(f"{json.dumps(record)}\n" for record in [*own, *more])


@pytest.fixture
def run(tmp_path, monkeypatch):
    replace_java(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "val_1.json").write_text(json.dumps(FIRST))

    def run(content, *options, name="ours.json"):
        (tmp_path / name).write_text(content)
        arguments = ["score", name, "val_1.json", *options]
        printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        return json.loads(printed) if "--json" in options else printed

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", submission(v_a=OURS, v_b=[])),
        ("a.json", submission(v_b=[(4, 4, DOG)], v_a=OURS[::-1])),
        ("a.jsonl", records({"path": "in/v_b.mp4", "error": "in/v_b.mp4: it is cut"})),
        ("a.jsonl", records({"path": "v_b.mp4", "start": 0, "end": 1, "withheld": "blank"})),
        (
            "a.csv",
            "video,start,end,caption\nv_b,0:00,0:01,A cow.\n"
            + "".join(f"v_a,0:{start:02},0:{end:02},{text}\n" for start, end, text in OURS),
        ),
    ],
    ids=["none", "empty", "failed", "withheld", "table"],
)
def test_own_segments_are_matched_by_overlap_and_a_missed_video_counts(run, name, content):
    found = run(content, "--json", name=name)
    expected = {"videos": 2, "Precision": 100 / 6, "Recall": 25, "CIDEr-D": 1000 / 6}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["overlaps"]["0.3"]["Recall"] == 50


def test_it_prints_each_overlap_and_says_what_is_missing(run, caplog):
    lines = [line.split() for line in run(submission(v_a=OURS)).splitlines()]
    assert ["Precision", "33.3"] in lines and ["SODA", "NA"] in lines
    assert ["Precision", "66.7", "33.3", "33.3", "0.0"] in lines
    assert all(text in caplog.text for text in ("by overlap", "1 of the 2 videos", "need Java"))


def test_each_file_of_references_is_an_annotator(run, tmp_path):
    second = {"v_a": {"duration": 40, "timestamps": [[30, 40]], "sentences": [HEN]}}
    (tmp_path / "val_2.json").write_text(json.dumps(second))
    found = run(submission(v_a=OURS), "val_2.json", "--json")
    assert (found["Recall"], found["overlaps"]["0.3"]["Precision"]) == pytest.approx((100, 200 / 3))


def test_the_references_own_segments_are_scored_so_on_request(run, tmp_path):
    exact = submission(v_a=[(0, 10, DOG), (10, 20, CAT)], v_b=[(1, 9, HEN)])
    assert "Recall" not in run(exact, "--json")
    assert run(exact, "--timed", "--json")["Recall"] == 100
    (tmp_path / "theirs.json").write_text(submission(v_a=OURS, v_b=[]))
    found = run(exact, "--against", "theirs.json", "--json")
    gap = found["against"]["theirs.json"]["differences"]["Recall"]
    assert (gap["difference"], gap["p"]) == (75, 0.5)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (submission(v_a=OURS, v_c=OURS), [], '"v_c" has no timed references'),
        (submission(v_a=OURS), ["--cident"], "--cident"),
        (submission(v_a=OURS), ["--claims"], "--claims"),
        (json.dumps({"v_a": DOG, "v_b": CAT}), ["--timed"], "start and end"),
    ],
    ids=["unknown", "cident", "claims", "untimed"],
)
def test_refusals(run, content, options, message):
    with pytest.raises(VidcapError, match=message):
        run(content, *options)
