"""Search, with encoders that know three topics in place of the published ones."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import vidcap
from tests.metrics.tiny_siglip import save_tiny_siglip
from vidcap.captioning.embedding import packed
from vidcap.cli.main import app
from vidcap.errors import VidcapError
from vidcap.features.text import for_search
from vidcap.library import index, search
from vidcap.library.index import index_of
from vidcap.report.library import write_library

TOPICS = [("dog", "puppy"), ("car", "vehicle"), ("cook", "chef")]


def topics(texts):
    vectors = np.array([[*(any(w in t for w in own) for own in TOPICS), 0.1] for t in texts])
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def record(path, caption, shows=None, **more):
    seen = {"embedding": packed("eyes", 0.15 * topics([shows]) + [0, 0, 0, 1])} if shows else {}
    return {"path": path, "start": 0, "end": 2.5, "caption": caption, **seen, **more, "last": True}


RECORDS = [
    record("seen.mp4", "An animal.", "dog"),
    record("meant.mp4", "A chef at work.", "room"),
    record("said.mp4", "A man talks.", "room", speech="Thanks to Zoë Okonkwo for the ratios."),
    record("shown.mp4", None, "room", screen_text="Part 2\n東京タワー", withheld="unsure"),
    record("car.mp4", "A car.", "car", speech="Thanks for that."),
    {"path": "bad.mp4", "caption": None, "error": "bad.mp4: the file is empty", "last": True},
]


def write(records, mode="w"):
    with open("a.jsonl", mode) as file:
        file.writelines(json.dumps(each) + "\n" for each in records)


def best(query, records="a.jsonl"):
    return vidcap.search(records, query, 1)[0]["path"]


@pytest.fixture(autouse=True)
def embedded(tmp_path, monkeypatch):
    texts = []
    monkeypatch.setattr(index, "for_search", lambda _: lambda t: texts.extend(t) or topics(t))
    monkeypatch.setattr(search, "for_search", lambda _: topics)
    monkeypatch.chdir(tmp_path)
    write(RECORDS)
    return texts


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("a puppy", "seen.mp4"),
        ("someone cooks", "meant.mp4"),
        ("zoe OKONKWO", "said.mp4"),
        ("the part where she explains the ratio", "said.mp4"),
        ("東京", "shown.mp4"),
        ('"part" 2* (NOT', "shown.mp4"),
    ],
)
def test_a_piece_is_found_by_what_is_seen_meant_said_or_shown(query, path):
    assert best(query) == path
    write_library(RECORDS, "d", "s", Path("a.parquet"), Path("a.html"), Path("thumbnails"))
    assert best(query, "a.parquet") == path


def test_a_brief_moment_is_found_and_a_picture_near_to_everything_does_not_win():
    def piece(path, caption, *rows):
        return record(path, caption) | {"embedding": packed("eyes", np.array(rows, float))}

    brief = piece("brief.mp4", "A view.", [1, 0, 0, 1], *[[0, 0, 0, 1]] * 3)
    write([brief, piece("faint.mp4", "A view.", [0.3, 0, 0, 1])])
    assert best("puppy") == "brief.mp4"
    probes = [record("a.mp4", "A chef."), record("b.mp4", "A car.")]
    write([*probes, piece("hub.mp4", None, [1, 1, 1, 0]), piece("own.mp4", None, [0.6, 0, 0, 1])])
    assert best("puppy") == "own.mp4"


def test_records_without_embeddings_are_found_by_their_text():
    write([record("old.mp4", "A vehicle."), record("other.mp4", "A dog named Rex.")])
    assert (best("car"), best("rex")) == ("old.mp4", "other.mp4")
    write(RECORDS, "a")
    assert best("rex") == "other.mp4"


def test_the_index_follows_the_records_and_can_be_deleted(embedded):
    first = vidcap.search("a.jsonl", "Rex")
    assert len(first) == 5
    embedded.clear()
    write([record("new.mp4", "Rex barks.")], "a")
    with open("a.jsonl", "a") as file:
        file.write('{"path": "torn')
    assert best("Rex") == "new.mp4" and set(embedded) == {"Rex barks."}
    write(RECORDS)
    assert vidcap.search("a.jsonl", "Rex") == first
    index_of(Path("a.jsonl")).unlink()
    assert vidcap.search("a.jsonl", "Rex") == first and index_of(Path("a.jsonl")).exists()
    write([])
    assert search.Library("a.jsonl").search("Rex") == []


def test_the_command_prints_lines_or_json():
    def run(*arguments):
        return CliRunner().invoke(app, ["search", "a.jsonl", *arguments], catch_exceptions=False)

    (line,) = run("Okonkwo", "-n", "1").stdout.splitlines()
    path, start, end, score, text = line.split("\t")
    assert (path, start, end) == ("said.mp4", "0.000", "2.500") and float(score) > 0
    assert text == "A man talks. | said: Thanks to Zoë Okonkwo for the ratios."
    dog, tower = json.loads(run("dog", "東京", "--json", "-n", "2").stdout)
    assert dog[0]["score"] > dog[1]["score"] and "embedding" not in dog[0]
    assert tower[0]["matched"] == {"screen_text": "Part 2\n東京タワー"}


def test_the_command_prints_paths_that_hold_from_here():
    places = [Path("one/C1.mp4").absolute(), Path("/media/two/C1.mp4")]
    write([record("C1.mp4", "Rex barks.") | {"location": str(place)} for place in places])
    lines = CliRunner().invoke(app, ["search", "a.jsonl", "Rex"]).stdout.splitlines()
    assert {line.split("\t")[0] for line in lines} == {"one/C1.mp4", "/media/two/C1.mp4"}


def test_bad_input_is_named():
    with pytest.raises(VidcapError, match="no words"):
        best("?")
    with pytest.raises(VidcapError, match=r"gone\.jsonl is not a file"):
        best("dog", "gone.jsonl")
    write([{"video": "a.mp4"}], "a")
    with pytest.raises(VidcapError, match=r"a\.jsonl, line 7"):
        best("dog")
    sqlite3.connect(index_of(Path("a.jsonl"))).execute("PRAGMA user_version = 99")
    with pytest.raises(VidcapError, match=r"\.a\.jsonl\.index .* Delete it"):
        search.Library("a.jsonl")


def test_a_text_tower_gives_unit_vectors_whatever_the_case(tmp_path):
    lower, upper, other = for_search(str(save_tiny_siglip(tmp_path / "siglip")))(
        ["a man", "A Man", "a"]
    )
    assert lower @ upper == pytest.approx(1) and lower @ other < 0.9999
