import pytest

from tests.corpus.files import write
from vidcap.corpus.clips import Clip
from vidcap.errors import VidcapError
from vidcap.video.find import video_files
from vidcap.video.locate import locate_videos


def locate(folder, files, videos, **options):
    for file in files:
        write(folder / file, b"")
    return locate_videos(
        [Clip(name, name, "train", (), name) for name in videos], folder, **options
    )


@pytest.mark.parametrize(
    ("video", "file", "decoy"),
    [
        ("a", "deep/er/a.MP4", "a.txt"),
        ("a.mp4", "a.mp4", "a.avi"),
        ("a.avi", "a.webm", "._a.avi"),
        ("take.1", "take.1.mov", "take.mov"),
        ("-my clip", "-my clip.gif", "my clip.gif"),
        ("été", "e\u0301te\u0301.mkv", "ete.mkv"),
        ("007", "007.ts", "7.ts"),
        ("7", "007.h264", "70.h264"),
        ("Clip", "clip.mp4", "clips.mp4"),
        ("cats/1", "all/cats/1.mp4", "all/dogs/1.mp4"),
        ("C:\\data\\cats\\1.mp4", "cats/1.mp4", "dogs/1.mp4"),
        ("cats/1", "cats/raw/1.mp4", "dogs/2.mp4"),
        ("elsewhere/a", "here/a.mp4", "b.mp4"),
    ],
)
def test_a_video_is_found(tmp_path, video, file, decoy):
    assert locate(tmp_path, [file, decoy], [video]).paths == {video: tmp_path / file}


@pytest.mark.parametrize(
    ("files", "videos"),
    [(["a.mp4", "a.avi"], ["a"]), (["x/a.mp4", "y/a.mp4"], ["a"]), (["a.mp4"], ["x/a", "y/a"])],
)
def test_an_ambiguous_match_is_an_error(tmp_path, files, videos):
    with pytest.raises(VidcapError, match=r"a\.mp4"):
        locate(tmp_path, files, videos)


def test_missing_and_unlisted(tmp_path):
    files = ["007.mp4", "cats/1.mp4", "new/b.mp4", "x/c.mp4", "y/c.mp4", "d.mp4", "d.avi"]
    located = locate(tmp_path, files, ["007", "7", "cats/1", "dogs/1"])
    assert located.missing == ["7", "dogs/1"]
    assert set(located.unlisted) == {"b", "x/c", "y/c", "d.mp4", "d.avi"}


@pytest.mark.parametrize("file", ["day2/a.mp4", "a.mp4", "all/day2/a.mp4"])
@pytest.mark.parametrize("own", ["day1", "all/Day1"])
def test_a_namesake_in_another_folder_is_not_taken(tmp_path, file, own):
    (tmp_path / own).mkdir(parents=True)
    assert locate(tmp_path, [file], ["day1/a.mp4"]).missing == ["day1/a.mp4"]


def test_a_folder_that_other_names_have_stands_for_no_other(tmp_path):
    located = locate(tmp_path, ["day2/a.mp4", "day2/b.mp4"], ["day1/a", "day2/b"])
    assert located.missing == ["day1/a"]


def test_links_are_followed_once(tmp_path):
    folder, store = tmp_path / "videos", tmp_path / "store"
    write(store / "a.mp4", b"")
    write(folder / "real" / "b.mp4", b"")
    links = {"linked": store, "again": folder / "real", "up": tmp_path, "gone.mp4": "nowhere"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert video_files(folder) == [folder / "linked" / "a.mp4", folder / "real" / "b.mp4"]


def test_other_suffixes(tmp_path):
    located = locate(tmp_path, ["a.npy", "b.mp4.npy", "a.mp4"], ["a.mp4", "b"], suffixes={".npy"})
    assert located.paths == {"a.mp4": tmp_path / "a.npy", "b": tmp_path / "b.mp4.npy"}


def test_no_folder(tmp_path):
    with pytest.raises(VidcapError, match="gone is not a folder"):
        video_files(tmp_path / "gone")
