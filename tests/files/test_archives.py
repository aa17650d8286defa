import io
import shutil
import tarfile
import zipfile

import openpyxl
import pytest

from vidcap.errors import VidcapError
from vidcap.files.archives import is_archive, unpack


def make_tar(path, members):
    """Each member is a name with its bytes, or with a link's type and target."""
    with tarfile.open(path, "w") as tar:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
            else:
                info.type, info.linkname = content
                tar.addfile(info)
    return path


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_unpacking_replaces_the_folder(tmp_path, kind):
    (tmp_path / "in" / "é x").mkdir(parents=True)
    (tmp_path / "in" / "é x" / "a.mp4").write_text("video")
    (tmp_path / "out" / "stale").mkdir(parents=True)
    archive = tmp_path / "no extension"
    shutil.move(shutil.make_archive(tmp_path / "a", kind, tmp_path / "in"), archive)
    assert is_archive(archive)
    unpack(archive, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").rglob("*")] == ["é x", "a.mp4"]
    assert (tmp_path / "out" / "é x" / "a.mp4").read_text() == "video"


def test_what_is_no_archive(tmp_path):
    openpyxl.Workbook().save(tmp_path / "book")
    (tmp_path / "zeros").write_bytes(bytes(2048))
    (tmp_path / "empty").touch()
    (tmp_path / "a.zip").mkdir()
    assert not any(map(is_archive, [*tmp_path.iterdir(), tmp_path / "gone"]))


def test_links_inside_are_kept(tmp_path):
    links = [("b/soft", (tarfile.SYMTYPE, "../a/x")), ("b/hard", (tarfile.LNKTYPE, "a/x"))]
    unpack(make_tar(tmp_path / "a.tar", [("a/x", b"x"), *links]), tmp_path / "out")
    assert [(tmp_path / "out" / name).read_bytes() for name, _ in links] == [b"x", b"x"]


@pytest.mark.parametrize(
    "members",
    [
        [("../x", b"x")],
        [("{root}/x", b"x")],
        [("up", (tarfile.SYMTYPE, ".."))],
        [("up", (tarfile.SYMTYPE, "{root}"))],
        [("up", (tarfile.SYMTYPE, "..")), ("up/x", b"x")],
        [("up", (tarfile.SYMTYPE, "..")), ("up/x", (tarfile.SYMTYPE, "y"))],
        [("up", (tarfile.SYMTYPE, "here/..")), ("here", (tarfile.SYMTYPE, "."))],
        [("x", (tarfile.LNKTYPE, "../a.tar"))],
    ],
)
def test_nothing_lands_outside(tmp_path, members):
    def placed(part):
        if isinstance(part, tuple):
            return tuple(map(placed, part))
        return part.format(root=tmp_path) if isinstance(part, str) else part

    archive = make_tar(tmp_path / "a.tar", [("fine", b"x"), *map(placed, members)])
    with pytest.raises(VidcapError, match=r"a\.tar"):
        unpack(archive, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [archive]


@pytest.mark.parametrize("name", ["../x", "a\\..\\..\\x"])
def test_nothing_in_a_zip_lands_outside(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(VidcapError, match="leads outside"):
        unpack(tmp_path / "a.zip", tmp_path / "out")
    assert list(tmp_path.iterdir()) == [tmp_path / "a.zip"]


@pytest.mark.parametrize("damage", [lambda data: data[:3000], lambda _: b"<html>Sign in</html>"])
def test_a_damaged_archive_leaves_the_folder_as_it_was(tmp_path, damage):
    archive = make_tar(tmp_path / "a.tar", [("a", b"x"), ("b", b"x" * 9000)])
    archive.write_bytes(damage(archive.read_bytes()))
    (tmp_path / "out" / "old").mkdir(parents=True)
    with pytest.raises(VidcapError, match="Download it again"):
        unpack(archive, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["old"]


def test_zip_names_are_read_as_their_writers_meant(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("clips\\cafXX.mp4", "x")
    unflagged = (tmp_path / "a.zip").read_bytes().replace(b"cafXX", "café".encode())
    (tmp_path / "a.zip").write_bytes(unflagged)
    unpack(tmp_path / "a.zip", tmp_path / "out")
    assert (tmp_path / "out" / "clips" / "café.mp4").read_text() == "x"
