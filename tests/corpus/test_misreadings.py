"""Files that are easy to misread: each is read right, warned of, or refused."""

import datetime
import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.corpus.files import captions, read, splits, workbook, write
from vidcap.cli.annotations import parse_columns
from vidcap.config.annotations import Columns
from vidcap.corpus.document import Document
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
    with pytest.raises(VidcapError, match="in test, but also in val"):
        read(tmp_path / "a.json", {"images": [image | {"split": "val"}], "annotations": said})


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        ("caption_fr", "un chien"),
        ("use", "test"),
        ("is_train", "1"),
        ("time", "0:00-0:05"),
        ("Start (hh:mm)", "0:01"),
        ("when", '"[0, 5]"'),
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
        ("video_id,clip,caption\na,1,x\na,2,y\nb,1,z", 'line 1: "clip" looks like the names'),
        ("video_id,file,caption\na,0.mp4,x\nb,0.mp4,y", 'line 1: "video_id" looks like the names'),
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


@pytest.mark.parametrize("text", ["é1x\né1x\né4x", "_€_\n猫±", "±€ °É ü\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_text_that_opens_with_accents_keeps_them(text, encoding):
    assert Document("a", text.encode(encoding)).text == text


DOG, CAT = "a dog runs by", "a cat sits down"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ([{"vid": "a", "query": DOG, "relevant_windows": [[0, 5], [6, 9]]}], ["a@0-5", "a@6-9"]),
        ({"0": {"movie": "a", "sentence": DOG, "timestamps": [0, 5]}}, ["a@0-5"]),
        ({"a": {"start": [0, 6], "end": [5, 9], "text": [DOG, CAT]}}, ["a@0-5", "a@6-9"]),
        (f"video,start_ms,end_ms,caption\na,1500,4000,{DOG}", ["a@1.5-4"]),
        ([{"video": "a", "duration": 30, "ts": [1500, 24000], "desc": DOG}], ["a@1.5-24"]),
        (f"video,start,duration,caption\na,8,3,{DOG}", ["a@8-11"]),
        (f"a,{DOG}, then stops\nb,{CAT}", ["a", "b"]),
    ],
)
def test_times_and_names_in_other_spellings(tmp_path, content, expected):
    corpus = read(tmp_path / "a.txt", content)
    assert ([clip.id for clip in corpus.clips], corpus.warnings) == (expected, ())


TWO = {"a": [DOG, CAT]}
PARTS = {"a@1-4": [DOG], "a@5-9": [CAT]}
PART_RECORDS = [{"start": 1, "end": 4, "text": DOG}, {"start": 5, "end": 9, "text": CAT}]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"asset,blurb\na.mp4,{DOG}\na.mp4,{CAT}", TWO),
        ([{"video": "a", "QA": [{"q": "", "a": DOG}, {"q": "", "a": CAT}]}], TWO),
        ([{"video": "a", "short_caption": [DOG, CAT], "long_caption": [CAT]}], TWO),
        (f"id,captions\na,{DOG}; {CAT}", TWO),
        (f'id,caption\na,"{DOG}\n{CAT}"', TWO),
        (f"video,t_a,t_b,caption\na,1,4,{DOG}\na,5,9,{CAT}", PARTS),
        (f"video,offset,duration,caption\na,1,3,{DOG}\na,5,4,{CAT}", PARTS),
        (f"video,start_frame,end_frame,caption\na,30,120,{DOG}\na,150,270,{CAT}", PARTS),
        ([{"video": "a", "text": "all of it at once", "segments": PART_RECORDS}], PARTS),
        ({"a": {"timestamps": [[300, 900]], "sentences": [DOG]}}, {"a@10-30": [DOG]}),
        (f"video,shot,caption\nx,a,{DOG}\nx,b,{CAT}", {"a": [DOG], "b": [CAT]}),
        ([{"videos": ["a"], "response": CAT, "labels": DOG}], {"a": [DOG]}),
    ],
)
def test_the_mapping_that_is_offered_works(tmp_path, content, expected):
    try:
        (message,) = read(tmp_path / "a.txt", content).warnings
    except VidcapError as refusal:
        message = str(refusal)
    in_config, flag = re.search(r"`(columns: .*)` \(or (--columns .*')\)", message).groups()
    columns = Columns(**yaml.safe_load(in_config)["columns"])
    assert columns == parse_columns(shlex.split(flag)[1], "--columns")
    assert captions(read_corpus([tmp_path / "a.txt"], None, columns)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"video,caption\na,b'{DOG}'\nb,{CAT}\nc,{CAT}", "line 2.*serialised"),
        (f'video,caption\na,"[{DOG}, {CAT}]"\nb,{CAT}\nc,{CAT}', "line 2.*serialised"),
        (f"video,caption\na,<start> {DOG} <end>", "markers"),
        ([{"video": id, "caption": ["dog", "running"]} for id in "ab"], "single words"),
        ([{"video": "a", "duration": 9, "ts": [1, 90], "desc": DOG}], "far past"),
        ("video,caption\n" + f"clips,{DOG}\n" * 200, "merged into one"),
    ],
)
def test_what_was_read_is_checked(tmp_path, content, cause):
    (warning,) = read(tmp_path / "a.txt", content).warnings
    assert re.search(cause, warning)


def test_other_files_of_a_download_are_no_captions(tmp_path):
    write(tmp_path / "train.json", {"a": {"timestamps": [[0, 5]], "sentences": [DOG]}})
    write(tmp_path / "train_ids.json", ["a"])
    write(tmp_path / "test_ids.json", ["withheld"])
    write(tmp_path / "dataset_infos.json", {"default": {"description": "Clips of some pets"}})
    write(tmp_path / "a.info.json", {"id": "a", "description": "Please like and subscribe"})
    corpus = read_corpus([tmp_path])
    assert (splits(corpus), corpus.warnings) == ({"a@0-5": "train"}, ())


def test_one_name_in_two_folders_from_inside_them(tmp_path, monkeypatch):
    for folder, text in (("train", DOG), ("eval", CAT)):
        write(tmp_path / folder / "captions.csv", f"video,caption\n1.mp4,{text}")
        write(tmp_path / folder / "1.mp4", b"")
    monkeypatch.chdir(tmp_path)
    assert captions(read_corpus([Path()])) == {"train/1": [DOG], "eval/1": [CAT]}


def test_bad_rows_are_left_out_up_to_a_share(tmp_path):
    good = "".join(f"v{n},0,5,{DOG}\n" for n in range(38))
    file = write(tmp_path / "a.csv", f"video,start,end,caption\nx,5,2,{CAT}\n{good},0,5,{CAT}")
    corpus = read_corpus([file])
    assert len(corpus.clips) == 38
    assert [re.search(r"line \d+", row)[0] for row in corpus.bad_rows] == ["line 2", "line 41"]
    with pytest.raises(VidcapError, match=r"(?s)line 2.*2 of the file's 40 rows.*max_bad_rows"):
        read_corpus([file], max_bad_rows=0.04)


def chat(text, **part):
    turns = {"user": [{"type": "video", "video": "a.mp4", **part}], "assistant": text}
    return {"messages": [{"role": role, "content": each} for role, each in turns.items()]}


@pytest.mark.parametrize(
    ("content", "field"),
    [
        (f"video,timestamp,caption\na,1.5,{DOG}\na,5,{CAT}", "timestamp"),
        (f"video,frame,caption\na,30,{DOG}\na,150,{CAT}", "frame"),
        (f"video,start_frame,end_frame,caption\na,0,30,{DOG}\na,30,60,{CAT}", "start_frame"),
        (f"video,when,caption\na,0:01-0:04,{DOG}\na,0:05-0:09,{CAT}", "when"),
        (f"video,x,y,caption\na,1,4,{DOG}\na,5,9,{CAT}", "x"),
        ([chat(DOG, cut=[1, 4]), chat(CAT, cut=[5, 9])], "messages.user.cut"),
        ({"a": {"events": [{"at": 1, "text": DOG}, {"at": 5, "text": CAT}]}}, "events.at"),
    ],
)
def test_an_unread_time_never_merges_captions(tmp_path, content, field):
    with pytest.raises(VidcapError, match=f'"{field}" looks like times') as refusal:
        read(tmp_path / "a.txt", content)
    to_read, to_ignore = re.findall(r"`columns: (.*?)`", str(refusal.value))
    assert field in to_read
    assert ("ITS_END" in to_read) == ("add a field" in str(refusal.value))
    corpus = read_corpus([tmp_path / "a.txt"], None, Columns(**yaml.safe_load(to_ignore)))
    assert (captions(corpus), corpus.warnings) == (TWO, ())


@pytest.mark.parametrize(
    "content",
    [
        f"video,caption,lead_time,worker,created\na,{DOG},14.2,3,1700000000\na,{CAT},9,8,1700000900",
        f"video,caption,width,height\na,{DOG},360,640\na,{CAT},720,1280",
        f"n,video,caption,rating\n1,a,{DOG},4\n2,a,{CAT},5",
    ],
)
def test_other_numbers_are_no_times(tmp_path, content):
    corpus = read(tmp_path / "a.csv", content)
    assert (captions(corpus), corpus.warnings) == (TWO, ())


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f'video\tcaptions\na\t\xa0["{DOG}",\xa0"{CAT}"] ', TWO),
        (f"a\xa01\xa04##{DOG}\na 5 9##{CAT}", PARTS),
        (f"video,start,end,caption\na,\uff11\uff0e\uff10,4,{DOG}\na,5,9,{CAT}", PARTS),
        ([["video", "caption"], ["a", DOG], ["a", CAT]], TWO),
        ({"columns": ["video", "caption"], "data": [["a", DOG], ["a", CAT]]}, TWO),
        ([{"video": "a", "caption": DOG}, {"Video ID": "a", "text": CAT}], TWO),
        ([PART_RECORDS[0] | {"video": "a"}, {"video": "a", "ts": [5, 9], "text": CAT}], PARTS),
    ],
)
def test_files_as_people_save_them(tmp_path, content, expected):
    corpus = read(tmp_path / "a.txt", content)
    assert (captions(corpus), corpus.warnings) == (expected, ())


def test_a_broken_cell_among_objects_loses_no_caption_in_silence(tmp_path):
    rows = [f'a\t[{{"caption": "{DOG}"}}]', f'b\t[{{"caption": "{CAT}}}]']
    with pytest.raises(VidcapError, match=r"line 2.*holds objects in other rows"):
        read(tmp_path / "a.tsv", "\n".join(rows))


@pytest.mark.parametrize(
    "videos", [[["x/1.jpg", "x/2.jpg"], ["x/3.jpg", "x/4.jpg"]], [["1.jpg", "2.jpg"]]]
)
def test_frames_that_share_their_folder_are_refused(tmp_path, videos):
    with pytest.raises(VidcapError, match="list of frames"):
        read(tmp_path / "a.json", [{"video": frames, "caption": DOG} for frames in videos])
