import gzip
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from tests.corpus.files import captions, delimited, read, splits, write
from vidcap.config.annotations import FORMATS, FormatSettings
from vidcap.corpus import gather
from vidcap.corpus.document import Entry
from vidcap.corpus.folds import fold
from vidcap.corpus.read import read_corpus
from vidcap.errors import VidcapError


def table(numbers, **columns):
    rows = [(f"v{n}", "a dog runs", *(make(n) for make in columns.values())) for n in numbers]
    return delimited([("video", "caption", *columns), *rows])


def test_hash_splits_are_stable_and_near_80_10_10(tmp_path):
    few, many = (splits(read(tmp_path / "a.csv", table(range(n)))) for n in (500, 3000))
    assert few.items() <= many.items()
    counts = Counter(many.values())
    assert [counts[s] / 3000 for s in ("train", "val", "test")] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.02
    )
    respelled = table(range(500)).replace("\nv", "\nclips/v").replace(",a dog", ".mp4,a dog")
    assert splits(read(tmp_path / "a.csv", respelled)) == few


def test_a_group_stays_together(tmp_path):
    corpus = read(tmp_path / "a.csv", table(range(600), group=lambda n: n // 6))
    assert len({(clip.group, clip.split) for clip in corpus.clips}) == 100
    assert {clip.split for clip in corpus.clips} == {"train", "val", "test"}


def test_stated_splits_spread_to_a_group_and_gaps_are_reported(tmp_path):
    text = "video,caption,split,group\na,x,val,g\nb,x,,g\nc,x,,\nd,x,val,h\ne,x,test,h\n"
    corpus = read(tmp_path / "a.csv", text)
    assert splits(corpus)["b"] == "val"
    assert '"c", have no stated split' in corpus.warnings[0]
    assert '"h", are stated to be in several splits' in corpus.warnings[1]


def test_segments_of_a_video_cannot_be_in_two_splits(tmp_path):
    with pytest.raises(VidcapError, match="one split"):
        read(tmp_path / "a.csv", "video,caption,split,start,end\na,x,val,0,1\na,x,test,1,2\n")


def test_clips_without_captions(tmp_path):
    corpus = read(tmp_path / "a.csv", "video,caption,split\na,,train\nb,,val\nc,,test\nd,,\n")
    assert splits(corpus) == {"a": "unlabelled", "b": "val", "c": "test", "d": "unlabelled"}
    assert "no video has a caption" in corpus.warnings[0]


def test_ids_keep_the_folder_or_extension_that_tells_them_apart(tmp_path):
    names = ["cats/1.mp4", "dogs/1.mp4", "a.mp4", "a.avi", "x/b.mp4", "x/b"]
    corpus = read(tmp_path / "a.json", [{"video": name, "caption": name} for name in names])
    assert list(captions(corpus)) == ["a.avi", "a.mp4", "b", "cats/1", "dogs/1"]
    assert corpus.aliases["x/b.mp4"] == "b"


@pytest.mark.parametrize("names", [("my_train.csv", "Test2.csv"), ("train/a.csv", "test/a.csv")])
def test_names_give_splits_and_train_lends_val(tmp_path, names):
    write(tmp_path / names[0], table(range(200)))
    write(tmp_path / names[1], "video\nv900\n")
    corpus = read_corpus([tmp_path])
    assert [clip.id for clip in corpus.split("test")] == ["v900"]
    assert 10 < len(corpus.split("val")) == 200 - len(corpus.split("train")) < 30
    assert "set aside" in corpus.warnings[0]


@pytest.mark.parametrize("name", ["latest.csv", "train_val.csv", "test/a.csv"])
def test_names_that_give_no_split(tmp_path, name):
    assert len(set(splits(read(tmp_path / name, table(range(99)))).values())) == 3


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_folders_and_archives(tmp_path, kind):
    data = tmp_path / "data"
    file = write(data / "deep" / "a.csv", "video,caption\na,a dog\na,a dog\n")
    for clutter in ("README.txt", "__MACOSX/._a.csv", "~$a.xlsx", "videos/a.mp4"):
        write(data / clutter, b"\0\xff")
    write(data / "settings.json", {"fps": 3, "codec": "h264"})
    archive = data / shutil.move(shutil.make_archive(tmp_path / "copy", kind, data), data)
    shutil.make_archive(data / "videos", "zip", data / "videos")
    for paths in ([archive], [data], [data, file]):  # A second copy doubles nothing.
        corpus = read_corpus(paths)
        assert captions(corpus) == {"a": ["a dog", "a dog"]}
        assert "settings.json was skipped" in corpus.warnings[0]


def test_absent_annotations(tmp_path):
    with pytest.raises(VidcapError, match="no clips were found"):
        read_corpus([tmp_path])
    with pytest.raises(VidcapError, match="gone does not exist"):
        read_corpus([tmp_path / "gone"])


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.write(b"video,caption\n")
        file.truncate(gather.MAX_FILE_BYTES + 1)
    with pytest.raises(VidcapError, match="more than 512 MB"):
        read_corpus([tmp_path / "sparse.csv"])
    monkeypatch.setattr(gather, "MAX_FILE_BYTES", 5000)
    packed = write(tmp_path / "a.csv.gz", gzip.compress(b"a" * 5001))
    folder = write(tmp_path / "in" / "a.csv", "a" * 5001).parent
    for path in (packed, shutil.make_archive(folder, "zip", folder)):
        with pytest.raises(VidcapError, match="the limit"):
            read_corpus([path])


@pytest.mark.parametrize(
    ("caption", "foreign"),
    [
        ("Ein Mann spielt in der Küche Gitarre", True),
        ("Un homme joue de la guitare", True),
        ("一个人在弹吉他", True),
        ("Mies soittaa kitaraa keittiössä", True),
        ("A man plays guitar in a café in Los Angeles", False),
        ("dog running", False),
    ],
)
def test_language_warning(tmp_path, caption, foreign):
    corpus = read(tmp_path / "a.csv", table(range(9)).replace("a dog runs", caption))
    assert any("not to be English" in warning for warning in corpus.warnings) == foreign


class Arrows:
    suffixes = (".arrows",)

    class Settings(FormatSettings):
        mark: str = "->"

    def __init__(self, settings):
        self.mark = settings.mark

    def read(self, documents):
        for document in documents:
            for line in document.text.splitlines():
                video, caption = line.split(self.mark)
                yield Entry(video, [caption], split="dev")


def test_a_users_format(tmp_path):
    format = FORMATS.validate({"name": f"{__name__}:Arrows", "mark": "=>"})
    file = write(tmp_path / "a.arrows", "a.mp4 => a dog\n")
    corpus = read_corpus([tmp_path], format)
    assert (captions(corpus), splits(corpus)) == ({"a": ["a dog"]}, {"a": "val"})
    with pytest.raises(VidcapError, match=r"Arrows failed on .*a\.arrows \(ValueError"):
        read_corpus([write(file, "no arrow")], format)


@pytest.mark.parametrize("name", FORMATS.entries)
@pytest.mark.parametrize("content", ["just words", [1], {"fps": 3}])
def test_the_wrong_format_is_an_error(tmp_path, name, content):
    with pytest.raises(VidcapError, match=r"a\.txt"):
        read_corpus([write(tmp_path / "a.txt", content)], FORMATS.validate(name))


def test_reading_imports_nothing_heavy(tmp_path):
    code = (
        "import sys; from vidcap.corpus.read import read_corpus; read_corpus(sys.argv[1:]);"
        "assert not {'torch', 'numpy', 'openpyxl', 'pooch', 'av'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write(tmp_path / "a.csv", table([1]))], check=True)


def test_folds_part_the_pool_by_group(tmp_path):
    corpus = read(tmp_path / "a.csv", table(range(200), group=lambda n: n // 2))
    pool = sorted(clip.id for clip in corpus.clips if clip.split != "test")
    folds = [fold(corpus, index, 5) for index in range(5)]
    assert sorted(clip.id for each in folds for clip in each.split("test")) == pool
    for each in folds:
        assert list(splits(each)) == pool
        assert len({(clip.group, clip.split) for clip in each.clips}) == len(pool) / 2
        assert 0 < len(each.split("val")) < len(each.split("test")) <= len(pool) / 5 + 2
    for index, count in ((5, 5), (0, 1), (0, 101)):
        with pytest.raises(VidcapError, match="fold"):
            fold(corpus, index, count)
