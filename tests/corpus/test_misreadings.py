"""Files that are easy to misread: each is read right, warned of, or refused."""

import datetime

import pytest

from tests.corpus.files import captions, read, splits, workbook
from vidcap.corpus.read import read_corpus
from vidcap.errors import VidcapError

PETS = {"a": ["a dog"], "b": ["a cat"]}
SEGMENTS = {"a@0-5": ["a dog"], "a@5-9": ["a cat"]}
TIMED = [("a dog", 0, 5), ("a cat", 5, 9)]
TIMES = ["{} (mm:ss)", "{} time (hh:mm:ss)", "clip_{}_time", "{}_offset"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("video_id,path,caption\na,clips,a dog\nb,clips,a cat", PETS),
        ("id,path,caption\na,x/,a dog\nb,y/,a cat", PETS),
        ("video_id,path,caption\n1,x/a.mp4,a dog\n2,x/b.mp4,a cat", PETS),
        ("video_id,clip,caption\na,1,a dog\nb,1,a cat", PETS),
        ([{"video_id": id, "path": "clips", "caption": PETS[id]} for id in PETS], PETS),
        ("video_id,clip,start,end,caption\na,1,0,5,a dog\na,2,5,9,a cat", SEGMENTS),
        ("video,clip_id,start,end,caption\na,1,0,5,a dog\na,2,5,9,a cat", SEGMENTS),
        (
            "video_id,clip,start,end,caption\na,1,0,5,a dog\nb,1,0,5,a cat",
            {"a@0-5": ["a dog"], "b@0-5": ["a cat"]},
        ),
        *(
            (
                f"video,{t.format('Start')},{t.format('End')},caption\n"
                "a,0:00,0:05,a dog\na,0:05,0:09,a cat",
                SEGMENTS,
            )
            for t in TIMES
        ),
        *(
            ([{"video": "a", key: span, "caption": text} for text, *span in TIMED], SEGMENTS)
            for key in ("segment", "timestamp", "timestamps")
        ),
        ({"a": {"annotations": [{"segment": s, "sentence": t} for t, *s in TIMED]}}, SEGMENTS),
        ("video,caption,caption (alt),second caption\na,x,y,z", {"a": ["x", "y", "z"]}),
        ("video,caption,caption_id,dataset,time\na,a dog,1,mine,2024-01-05\nb,a cat", PETS),
        ('video,caption\na,"a dog\nthen, 1,000 cats"', {"a": ["a dog then, 1,000 cats"]}),
        (
            'video\tcaption\na\t"Stop" says a man\nb\t"a cat\nsits"',
            {"a": ['"Stop" says a man'], "b": ["a cat sits"]},
        ),
        (
            'video\tcaption\tby\na\t"hi\tme\nb\ta cat\nc\tof 5"\tme',
            {"a": ['"hi'], "b": ["a cat"], "c": ['of 5"']},
        ),
        (
            '[{"video": 1.10, "caption": "x"}, {"video": 1.1, "caption": "y"}]',
            {"1.10": ["x"], "1.1": ["y"]},
        ),
    ],
)
def test_what_is_clear_is_read(tmp_path, content, expected):
    corpus = read(tmp_path / "a.txt", content)
    assert (captions(corpus), corpus.warnings) == (expected, ())


@pytest.mark.parametrize("heading", ["splits", "train/test", "dataset", "Official split"])
def test_names_of_the_split(tmp_path, heading):
    corpus = read(tmp_path / "a.csv", f"video,caption,{heading}\na,a dog,test\nb,a cat,val")
    assert (splits(corpus), corpus.warnings) == ({"a": "test", "b": "val"}, ())


def test_coco_annotations_may_have_splits_and_segments(tmp_path):
    said = [
        {"image_id": 1, "caption": t, "split": "test", "start": s, "end": e} for t, s, e in TIMED
    ]
    image = {"id": 1, "file_name": "a.mp4"}
    corpus = read(tmp_path / "a.json", {"images": [image], "annotations": said})
    assert (captions(corpus), splits(corpus)) == (SEGMENTS, dict.fromkeys(SEGMENTS, "test"))
    with pytest.raises(VidcapError, match="in val, but also in test"):
        read(tmp_path / "a.json", {"images": [image | {"split": "val"}], "annotations": said})


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        ("caption_fr", "un chien"),
        ("use", "test"),
        ("is_train", "1"),
        ("time", "0:00-0:05"),
        ("Start (hh:mm)", "0:01"),
        ("segment", '"[0, 5]"'),
    ],
)
def test_a_likely_column_that_is_not_read_is_reported(tmp_path, heading, value):
    corpus = read(tmp_path / "a.csv", f"video,caption,{heading}\na,a dog,{value}")
    assert captions(corpus) == {"a": ["a dog"]}
    assert f'"{heading}" is not read' in corpus.warnings[0]


@pytest.mark.parametrize("block", ["Name,Description\nMy set,Some clips\n", "\n\nVideos,Captions"])
def test_a_block_about_the_data_is_not_the_table(tmp_path, block):
    corpus = read(tmp_path / "a.csv", f"{block}\nvideo,caption\na,a dog\nb,a cat")
    assert captions(corpus) == PETS
    assert "start at line 4" in corpus.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("video_id,clip,caption\na,1,x\na,2,y\nb,1,z", 'line 1: "clip" and "video_id".*disagree'),
        ("video_id,file,caption\na,0.mp4,x\nb,0.mp4,y", "line 1.*disagree"),
        ('video,caption\na,"a dog\nb,a cat\nc,a bird"\nd,x', "line 2: a quote runs on to line 4"),
        ('video, caption\na, "a dog\nb, a cat"', "line 2: a quote runs on to line 3"),
        ("video,caption\na,a dog\n\ndescription,file\na cat,b", "line 4.*second header"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, content, message):
    with pytest.raises(VidcapError, match=rf"a\.csv, {message}"):
        read(tmp_path / "a.csv", content)


@pytest.mark.parametrize(
    ("value", "format", "id"),
    [
        (datetime.date(2024, 1, 5), "yyyy-mm-dd", "2024-01-05"),
        (datetime.date(2024, 1, 5), "mm-dd-yy", "2024-01-05"),
        (datetime.date(2024, 1, 5), r"dd\.mm\.yyyy;@", "05.01.2024"),
        (1.1, "0.00", "1.10"),
    ],
)
def test_a_workbook_id_reads_as_it_is_shown(tmp_path, value, format, id):
    book = workbook(clips=[["video", "caption"], [value, "a dog"]])
    book["clips"]["A2"].number_format = format
    book.save(tmp_path / "a.xlsx")
    assert captions(read_corpus([tmp_path / "a.xlsx"])) == {id: ["a dog"]}
