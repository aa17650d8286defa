import os

import pytest

from tests.corpus.files import write
from vidcap.errors import VidcapError
from vidcap.video.find import find_videos, video_files


def test_a_folder_that_cannot_be_listed_is_reported_and_the_rest_found(tmp_path, monkeypatch):
    for name in ("a.mp4", "locked/b.mp4", "open/c.mp4"):
        write(tmp_path / name, b"")
    scandir = os.scandir

    def guarded(path):  # Permissions would not stop root.
        if path == tmp_path / "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    found = find_videos(tmp_path)
    assert found.files == [tmp_path / "a.mp4", tmp_path / "open/c.mp4"]
    assert "locked cannot be listed (Permission denied)" in found.unseen[tmp_path / "locked"]
    with pytest.raises(VidcapError, match="locked cannot be listed"):
        video_files(tmp_path)


def test_a_disk_that_is_not_mounted_hides_its_videos(tmp_path):
    folder, mount = tmp_path / "videos", tmp_path / "mount"
    mount.mkdir()
    (folder / "emptied").mkdir(parents=True)
    links = {"disk": mount, "2019": mount / "2019", "a.mp4": mount / "a", "notes.txt": mount / "b"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    found = find_videos(folder)
    assert {place.name for place in found.unseen} == {"disk", "2019", "a.mp4"}
