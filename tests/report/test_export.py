import json
from dataclasses import replace

import pytest

from tests.video.synthetic import number_of, write_video
from vidcap.corpus.clips import Clip
from vidcap.corpus.read import read_corpus
from vidcap.errors import VidcapError
from vidcap.report.export import export_corpus

CLIPS = [
    Clip("-a", "-a.mp4", "train", ("=a dog runs by", 'a "big" dog, wet'), "day1"),
    Clip("007", "007.mp4", "val", ("a café opens its doors",), "day2"),
    Clip("b@0-1", "b.mp4", "test", ("a cat sits down", "a cat sits down"), "day3", 0.0, 1.0),
    Clip("b@1-2", "b.mp4", "test", ("a cat gets up",), "day3", 1.0, 2.0),
]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name in {clip.video for clip in CLIPS}:
        write_video(folder / name)
    return {clip.id: folder / clip.video for clip in CLIPS}


@pytest.mark.parametrize("format", ["csv", "coco", "videofolder", "chat"])
def test_an_export_reads_back_as_the_same_corpus(tmp_path, files, format):
    counts = export_corpus(CLIPS, files, format, tmp_path / "out", "What is it?")
    assert counts == {"train": 1, "val": 1, "test": 2}
    corpus = read_corpus([tmp_path / "out"])
    assert corpus.warnings == ()
    assert [(c.id, c.split, c.captions) for c in corpus.clips] == [
        (c.id, c.split, c.captions) for c in CLIPS
    ]
    if format in ("csv", "coco"):
        assert list(corpus.clips) == CLIPS


def test_a_spreadsheet_computes_nothing(tmp_path, files):
    export_corpus(CLIPS, files, "csv", tmp_path / "a.csv", "")
    assert "'-a,'-a.mp4,'=a dog runs by,train" in (tmp_path / "a.csv").read_text("utf-8")


def test_a_segment_is_cut_out_for_tools_that_know_no_times(tmp_path, files):
    import av

    export_corpus(CLIPS, files, "chat", tmp_path / "out", "What is it?")
    _, chat = map(json.loads, (tmp_path / "out/test_once.jsonl").read_text().splitlines())
    assert chat["messages"][0] == {"role": "user", "content": "<video>What is it?"}
    with av.open(chat["videos"][0]) as video:
        frames = [number_of(frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)]
    assert frames == list(range(12, 24))


def test_nothing_is_overwritten_or_written_outside(tmp_path, files, caplog):
    clips = [replace(CLIPS[0], id="../../x"), replace(CLIPS[0], id="gone")]
    export_corpus(clips, {"../../x": files["-a"]}, "videofolder", tmp_path / "out", "")
    assert list(tmp_path.rglob("*.mp4")) == [tmp_path / "out/train/__/__/x.mp4"]
    assert "1 clips are left out" in caplog.text
    with pytest.raises(VidcapError, match="exists already"):
        export_corpus(CLIPS, files, "coco", tmp_path / "out", "")


@pytest.mark.parametrize("format", ["videofolder", "chat"])
@pytest.mark.parametrize("bad", ["missing", "broken"])
def test_a_split_whose_only_clip_is_bad_leaves_the_others(tmp_path, files, caplog, format, bad):
    (tmp_path / "broken.mp4").write_text("no video")
    spoilt = files | {"b@0-1": tmp_path / f"{bad}.mp4"}
    assert export_corpus(CLIPS[:3], spoilt, format, tmp_path / "out", "") == {"train": 1, "val": 1}
    assert [clip.id for clip in read_corpus([tmp_path / "out"]).clips] == ["-a", "007"]
    assert "The export has no test split" in caplog.text
    with pytest.raises(VidcapError, match="No clip can be exported"):
        export_corpus(CLIPS[2:3], spoilt, format, tmp_path / "none", "")
