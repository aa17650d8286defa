"""Whatever `vidcap caption` writes can be scored, and no clip drops out of the score."""

from pathlib import Path

import pytest

from tests.corpus.files import captions, read, write
from tests.corpus.layouts import lines
from vidcap.captioning.records import Request, failure
from vidcap.captioning.subtitles import subtitles
from vidcap.cli.caption_output import Lines
from vidcap.corpus.predictions import read_predictions
from vidcap.errors import VidcapError
from vidcap.report.library import write_library

DOG, CAT = "a dog runs on a beach", "a cat sits on a mat"
NOTE = "the frames are unlike those of any training video"


def record(video, caption, start=0.0, end=9.5, **more):
    known = {"path": f"videos/{video}.mp4", "start": start, "end": end, "caption": caption}
    return known | {"confidence": 0.5, **more, "last": True}


def broken(video):
    return failure(Path(f"videos/{video}.mp4"), VidcapError("it has no picture. Get it again."))


RECORDS = [
    record("a", DOG, doubt=NOTE),
    record("b", None, doubt=NOTE, withheld="the confidence, 0.1, is under 0.3"),
    broken("c"),
    record(
        "d",
        CAT,
        best=[{"caption": CAT, "score": -1.0}, {"caption": DOG, "score": -2.0}],
        entities=[{"entity": "cat", "score": 0.9}],
        sentences=[{"text": CAT, "confidence": 0.7}],
        camera="pan left",
        speech="here comes the cat again",
        screen_text="the cat show of the year",
    ),
]
SCORED = {"a": DOG, "b": "", "c": "", "d": CAT}


def journal(folder, records):
    marks = {"digest": "9f2c", "settings": "1:77ab"}
    marked = (each | marks | {"location": f"/mnt/{each['path']}"} for each in records)
    return write(folder / "out.jsonl", lines(marked))


def library(folder, records):
    records = [each | {"id": Path(each["path"]).stem} for each in records]
    table = folder / "pretrained.parquet"
    write_library(records, "mine", "pretrained", table, folder / "page.html", folder / "pictures")
    return table


def json_list(folder, records):
    return write(folder / "out.json", records)


@pytest.fixture
def whole(tmp_path):
    return read(tmp_path / "references.json", dict.fromkeys("abcdef", "someone is walking by"))


@pytest.fixture
def segments(tmp_path):
    rows = [f"{video},{span},someone is walking by" for video in "ab" for span in ("0,4", "4,9.5")]
    return read(tmp_path / "references.csv", "\n".join(["video,start,end,caption", *rows]))


@pytest.mark.parametrize("form", [journal, library, json_list])
def test_records_with_doubts_and_errors_are_scored(tmp_path, whole, form, caplog):
    assert read_predictions(form(tmp_path, RECORDS), whole) == SCORED
    assert "2 captions" in caplog.text


@pytest.mark.parametrize("one", RECORDS, ids=SCORED)
def test_one_record_is_enough(tmp_path, whole, one):
    id = Path(one["path"]).stem
    assert read_predictions(journal(tmp_path, [one]), whole) == {id: SCORED[id]}


@pytest.mark.parametrize("form", [journal, library])
def test_an_error_leaves_the_rest_of_its_video_empty(tmp_path, segments, form):
    records = [record("a", DOG, end=4.0), broken("a"), broken("b")]
    expected = {"a@0-4": DOG, "a@4-9.5": "", "b@0-4": "", "b@4-9.5": ""}
    assert read_predictions(form(tmp_path, records), segments) == expected


@pytest.mark.parametrize("form", [journal, library])
def test_records_serve_as_annotations(tmp_path, form):
    corpus = read(tmp_path / "copy", form(tmp_path, RECORDS).read_bytes())
    assert {id: each for id, each in captions(corpus).items() if each} == {
        "a@0-9.5": [DOG],
        "d@0-9.5": [CAT],
    }
    assert corpus.warnings == ()


@pytest.mark.parametrize("format", ["srt", "vtt"])
@pytest.mark.parametrize("text", [CAT, r"a sign says <b> {open} \N --> &amp; more"])
def test_subtitles_are_scored(tmp_path, segments, format, text):
    records = [record("a", DOG, end=4.0), record("a", text, start=4.0)]
    file = write(tmp_path / "subs" / f"a.{format}", subtitles(records, format))
    for path in (file, file.parent):
        assert read_predictions(path, segments) == {"a@0-4": DOG, "a@4-9.5": text}


def test_printed_lines_are_scored(tmp_path, segments):
    printed = (
        f"videos/a.mp4\t0.000\t4.000\t{DOG}\tdog, beach\nvideos/a.mp4\t4.000\t9.500\t{CAT}\tcat"
    )
    found = read_predictions(write(tmp_path / "out.txt", printed), segments)
    assert found == {"a@0-4": DOG, "a@4-9.5": CAT}


@pytest.mark.parametrize("every", [None, 4])
@pytest.mark.parametrize(
    "keys", ["speech", "screen_text", "entities", "best", "best entities speech screen_text"]
)
def test_printed_lines_are_scored_by_their_captions(tmp_path, whole, segments, capsys, every, keys):
    more = {key: RECORDS[-1][key] for key in keys.split()}
    for video in "ab":
        Lines(Request(every=every)).add(record(video, CAT.replace(" on", "\non"), end=4, **more))
    file = write(tmp_path / "out.tsv", capsys.readouterr().out)
    expected = dict.fromkeys(["a@0-4", "b@0-4"] if every else "ab", CAT)
    assert read_predictions(file, segments if every else whole) == expected


def test_speech_never_stands_in_for_a_caption(tmp_path, whole):
    file = write(tmp_path / "out.tsv", f"a.mp4\t\t{NOTE}\nb.mp4\t{DOG}\t\n")
    assert read_predictions(file, whole) == {"a": "", "b": DOG}
    with pytest.raises(VidcapError, match="captions or labels"):
        read_predictions(write(file, f"a.mp4\tdog\t{NOTE}\n"), whole)
    assert read_predictions(write(file, f"a.mp4\ttest\t{DOG}\n"), whole) == {"a": DOG}


def test_no_text_file_of_a_folder_is_dropped(tmp_path, whole):
    said = {"a": DOG, "b": "", "c": "dog", "d": "two cats", "e": "1 2 3 go", "f": "[music] plays"}
    for id, text in said.items():
        write(tmp_path / "texts" / f"{id}.txt", text and f"{text}\n")
    assert read_predictions(tmp_path / "texts", whole) == said
    write(tmp_path / "texts" / "g.txt", "dog")
    with pytest.raises(VidcapError, match='"g" has no references'):
        read_predictions(tmp_path / "texts", whole)
