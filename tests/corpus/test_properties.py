import json
from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.corpus.files import captions, delimited, read, splits, workbook
from vidcap.corpus.read import read_corpus
from vidcap.errors import VidcapError

HEADER = ("video", "caption", "split")
ids = st.text("0079-_ .éaZ", min_size=1, max_size=6).map(str.strip).filter(lambda id: id.strip("."))
sentences = st.text("aN 07,;|\t\n\"'é\\#{", min_size=1, max_size=20).filter(str.strip)
corpora = st.dictionaries(
    ids,
    st.tuples(st.lists(sentences, min_size=1, max_size=3), st.sampled_from(["val", "test"])),
    min_size=1,
    max_size=5,
)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "annotations"


def rows(clips):
    return [(id, text, split) for id, (texts, split) in clips.items() for text in texts]


def assert_reads_back(corpus, clips):
    assert splits(corpus) == {id: split for id, (_, split) in clips.items()}
    assert captions(corpus) == {
        id: [" ".join(text.split()) for text in texts] for id, (texts, _) in clips.items()
    }


@settings(max_examples=200)
@given(
    corpora, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
)
def test_tables_read_back(file, clips, delimiter, encoding):
    # A later line of a caption that holds the delimiter may look like a row, which is ambiguous.
    assume(not any(delimiter in caption.partition("\n")[2] for _, caption, _ in rows(clips)))
    text = delimited([HEADER, *rows(clips)], delimiter=delimiter)
    assert_reads_back(read(file, text, encoding), clips)


@given(corpora)
def test_workbooks_read_back(file, clips):
    workbook(clips=[HEADER, *rows(clips)]).save(file)
    assert_reads_back(read_corpus([file]), clips)


def json_forms(clips):
    records = [dict(zip(HEADER, row, strict=True)) for row in rows(clips)]
    listed = [{"id": id, "video_id": id, "split": split} for id, (_, split) in clips.items()]
    said = [{"video_id": id, "image_id": id, "caption": text} for id, text, _ in rows(clips)]
    return [
        records,
        "\n".join(map(json.dumps, records)),
        {"videos": listed, "sentences": said},
        {"images": listed, "annotations": said},
        [{"videoID": id, "enCap": texts, "split": split} for id, (texts, split) in clips.items()],
    ]


@given(corpora)
def test_json_formats_read_back(file, clips):
    for content in json_forms(clips):
        assert_reads_back(read(file, content), clips)


CLIPS = {"a": (["a dog runs", "a dog"], "val"), "b": (["a cat"], "test")}
SAMPLES = [
    *(each if isinstance(each, str) else json.dumps(each) for each in json_forms(CLIPS)),
    "video,caption,split,start,end\na,a dog,val,0,1:05.5\n",
    "vid1\ta dog runs\nvid2\ta cat\n",
    "VideoID,Start,End,WorkerID,Language,Description\nabcdefghijk,1,5,7,English,A dog.\n",
]


@settings(max_examples=400)
@given(st.sampled_from(SAMPLES), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=4))
def test_damaged_files_never_end_in_a_traceback(file, sample, place, cut, noise):
    data, place = sample.encode(), place % len(sample)
    with suppress(VidcapError):
        read(file, data[:place] + noise + data[place + cut :])


KEYS = [*HEADER, "videos", "sentences", "video_id", "images", "annotations", "image_id", "id"]
KEYS += ["videoID", "enCap", "train", "start", "end", "timestamps"]
values = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "", "a", "a dog", "val"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
    max_leaves=12,
)


@settings(max_examples=300)
@given(values)
def test_no_json_ends_in_a_traceback(file, content):
    with suppress(VidcapError):
        read(file, json.dumps(content))
