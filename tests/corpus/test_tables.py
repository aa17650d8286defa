import datetime
import gzip

import pytest

from tests.corpus.files import captions, delimited, read, splits, workbook, write
from vidcap.corpus.read import read_corpus
from vidcap.errors import VidcapError

HEADER = ("video", "caption", "split")
ROWS = [
    ("007", 'A man says "hello", twice; then leaves', "train"),
    ("007", "007", "train"),
    ("-a b.c", "NA", "val"),
    ("été", "A café is opening", "test"),
]
CAPTIONS = {"007": [ROWS[0][1], "007"], "-a b.c": ["NA"], "été": ["A café is opening"]}
SPLITS = {"007": "train", "-a b.c": "val", "été": "test"}
CLEAN = delimited([HEADER, *ROWS], lineterminator="\n")
SEMICOLONS = delimited([HEADER, *ROWS], delimiter=";")
FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": delimited([HEADER, *ROWS], delimiter="\t"),
    "unquoted tabs": "\n".join("\t".join(row) for row in [HEADER, *ROWS]),
    "no header": "\n".join("\t".join(row) for row in ROWS),
    "title rows": 'Videos\n"Our captions, May\n,,\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "header again": CLEAN.replace("\n-a", "\nvideo,caption,split\n-a"),
    "notes": f"```csv\n{CLEAN}# checked\nTotal,4,\n```\n",
    "synonyms": delimited([(" Clip ID", "DESCRIPTION", "Subset"), *ROWS]),
    "more columns": delimited([("", "id", *HEADER, "by"), *((1, 2, *r, "me") for r in ROWS)]),
    "reversed": delimited([row[::-1] for row in [HEADER, *ROWS]]),
    "line break": CLEAN.replace(", twice", ",\r\ntwice"),
    "extensions": delimited([HEADER, *((f"{id}.MP4", *rest) for id, *rest in ROWS)]),
    "folders": delimited([HEADER, *((f"C:\\clips\\{id}.avi", *rest) for id, *rest in ROWS)]),
    **{name: CLEAN.replace(",val", f",{name}") for name in ("valid", "Validate", "DEV ")},
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_table_reads_as_a_clean_one(tmp_path, form):
    corpus = read(tmp_path / "captions.txt", FORMS[form])
    assert (captions(corpus), splits(corpus)) == (CAPTIONS, SPLITS)
    assert bool(corpus.warnings) == (form in ("windows-1252", "no header"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("caption", ["“IRMÃ”", "é", "ÀÉÎ ñ ü ß … €5", "a café's 20° room"])
def test_short_files_keep_their_accents(tmp_path, caption, encoding):
    corpus = read(tmp_path / "a.csv", f"video,caption\na,{caption}", encoding)
    assert captions(corpus) == {"a": [caption]}


@pytest.mark.parametrize("title", ["视频字幕", "Подписи 🐕", "\x1b[1mRun 7\x1b[0m", "→ ½ ←", "Été"])
@pytest.mark.parametrize("end", ["", "\n"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, title, end):
    corpus = read(tmp_path / "a.csv", f"{title}\nvideo,caption\na,a café{end}")
    assert (captions(corpus), corpus.warnings) == ({"a": ["a café"]}, ())


@pytest.mark.parametrize(
    ("row", "shown"),
    [(b"a,caf\xc3\xa9 caf\xe9s", "cafÃ©"), ("a,собака".encode("cp1251"), "ñîáàêà")],
)
def test_another_encoding_shows_in_the_warning(tmp_path, row, shown):
    assert shown in read(tmp_path / "a.csv", b"video,caption\n" + row).warnings[0]


RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LAYOUTS = {
    "records": RECORDS,
    "wrapped": {"version": 1, "data": RECORDS},
    "lists": [{"Video ID": id, "captions": CAPTIONS[id], "split": SPLITS[id]} for id in SPLITS],
    "by video": {id: {"captions": CAPTIONS[id], "split": SPLITS[id]} for id in SPLITS},
    "by split": {split: [{"id": id, "text": CAPTIONS[id]}] for id, split in SPLITS.items()},
    "by column": {key: [record[key] for record in RECORDS] for key in HEADER},
    "pandas": {key: dict(enumerate(record[key] for record in RECORDS)) for key in HEADER},
    "nested": {
        "images": [
            {"filename": id, "split": SPLITS[id], "sentences": [{"raw": c} for c in CAPTIONS[id]]}
            for id in SPLITS
        ]
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_layouts(tmp_path, layout):
    corpus = read(tmp_path / "captions.json", LAYOUTS[layout])
    assert (captions(corpus), splits(corpus), corpus.warnings) == (CAPTIONS, SPLITS, ())


def test_a_mapping_may_have_a_video_named_test(tmp_path):
    given = {"test": ["a dog runs"], "b": ["a cat sits", "a cat"]}
    assert captions(read(tmp_path / "a.json", given)) == given


@pytest.mark.parametrize(
    "content",
    [
        "video,Caption 1,caption_2,Caption 3\na,one dog,,two dogs\n",
        "video,caption,caption\na,one dog,two dogs\n",
        "video,captions\na,\"['one dog', 'two dogs']\"\n",
    ],
)
def test_several_captions_in_a_row(tmp_path, content):
    assert captions(read(tmp_path / "a.csv", content)) == {"a": ["one dog", "two dogs"]}


def test_a_column_that_is_passed_over_is_reported(tmp_path):
    corpus = read(tmp_path / "a.csv", "video,description,caption,start_ms\na,a long one,a dog,5\n")
    assert captions(corpus) == {"a": ["a dog"]}
    assert '"description" is not read' in corpus.warnings[0]
    assert '"start_ms" is not read' in corpus.warnings[1]


def test_stray_quotes_in_a_tsv_swallow_no_rows(tmp_path):
    corpus = read(tmp_path / "a.tsv", 'video\tcaption\na\t"a dog\nb\ta cat"\n')
    assert captions(corpus) == {"a": ['"a dog'], "b": ['a cat"']}


def test_workbook(tmp_path):
    rows = [["Our clips"], [], ["Video", "Caption"], [7, "a dog"], [None, 12], [8.0, "NA"]]
    timed = [["video", "caption", "start", "end"], ["a", "a cat", 1.5, datetime.time(0, 1, 15)]]
    book = workbook(train=rows, val=timed, notes=[["Ask Kim"]])
    book["train"]["A4"].number_format = "000"
    book["train"].merge_cells("A4:A5")
    book.save(tmp_path / "a.xlsx")
    corpus = read_corpus([tmp_path / "a.xlsx"])
    assert captions(corpus) == {"007": ["a dog", "12"], "8": ["NA"], "a@1.5-75": ["a cat"]}
    assert splits(corpus) == {"007": "train", "8": "train", "a@1.5-75": "val"}
    assert '"notes" was skipped' in corpus.warnings[0]


@pytest.mark.parametrize(
    ("written", "seconds"),
    [("75,5", 75.5), ("1:15.5", 75.5), ("01:00:01,250", 3601.25), ("1.200,5", 1200.5), ("9 s", 9)],
)
def test_times(tmp_path, written, seconds):
    [clip] = read(tmp_path / "a.csv", f"video;caption;Start (s);End (s)\na;b;0;{written}").clips
    assert (clip.video, clip.start, clip.end) == ("a", 0, seconds)


@pytest.mark.parametrize(
    "content",
    [
        "video,caption,start,end\na,one,0,2\na,two,2.0,4\na,also one,0.0,2\n",
        {"a": {"timestamps": [[0, 2], [2, 4], [0, 2]], "sentences": ["one", "two", "also one"]}},
    ],
)
def test_segments_are_clips_that_stay_together(tmp_path, content):
    corpus = read(tmp_path / "a", content)
    assert captions(corpus) == {"a@0-2": ["one", "also one"], "a@2-4": ["two"]}
    assert len({(clip.video, clip.group, clip.split) for clip in corpus.clips}) == 1


TIMED = "video;caption;start;end\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('video,caption,split\na,"b\nc",val\nd,e,tets\n', 'line 4: the split is "tets"'),
        ("video,caption,split\na,b,train\na.mp4,c,test\n", "line 3.*test.*train.*line 2"),
        ("video,caption,group\na,b,g\na,c,h\n", "line 3.*one group"),
        ("video,caption\na,a dog, running\n", "line 2.*more cells"),
        ('video,caption\na,"a dog\nb,a cat\n', "line 2: a quote is not closed"),
        ("video,caption\na,a dog\nthat runs\n", 'line 3: "that runs" stands alone'),
        ("video,caption\na,a dog\n,a cat\n", "line 3: no video"),
        ("video,caption\n#NAME?,a dog\n", "line 2.*spreadsheet"),
        ("video,caption\n7.12E+18,a dog\n", "line 2.*spreadsheet"),
        ("video,clip,caption\na,b,c\n", '"video" and "clip" could both be'),
        ("video,caption,start\na,b,1\n", "both `start` and `end`"),
        ("video,remark\na,a dog runs\n", "known format.*video,remark"),
        (TIMED + "a;b;5;2\n", "line 2.*from 5 to 2"),
        (TIMED + "a;b;-1;2\n", "line 2.*from -1"),
        (TIMED + "a;b;0;soon\n", 'line 2: the time is "soon"'),
        (TIMED + "a;b;0;1,250\n", "could be 1.250 or 1250"),
        ("video,caption\na," + "x" * 5001, "line 2.*5,001 characters"),
        ("video,caption\na,b\na," + "x" * 5001 + "\na,c", "line 3.*5,001 characters"),
        ("video,caption\na," + "x" * 200_000, "line 2.*too long"),
        ("video,caption\n", "no clips"),
        ("", "is empty"),
        ("<!DOCTYPE html><html>Not found", "web page"),
        (b"video,caption\na,a d\x81g runs.", "unknown encoding"),
        (b"\x00\x00\x00\x18ftypmp42\xff", "not plain text"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as xlsx"),
        (b"PK\x03\x04cut short", "workbook cannot be read"),
        ('{"video": "a", "caption": "b"}\n{"video": "c",\n', "line 3.*not valid JSON"),
        ('{"a": "a dog runs", "a": "a dog"}', '"a" twice'),
        ([{"video": "a", "caption": "b"}, 3], "record 2"),
        ([{"video": ["a", "c"], "caption": "b"}], "record 1.*2 values for 1"),
        ("[" * 100_000, "cannot be read"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_mistake_is_named_with_its_file_and_place(tmp_path, content, message):
    with pytest.raises(VidcapError, match=rf"mine\.txt.*{message}"):
        read_corpus([write(tmp_path / "mine.txt", content)])
