"""Downloading and unpacking the data that a config names.

This happens while the DAG is built, since the jobs depend on what the data holds. A checkpoint
rule would hide all of them from a dry run.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from vidcap.config.datasets import Download
from vidcap.errors import VidcapError
from vidcap.files.archives import is_archive, unpack
from vidcap.files.atomic import write_text
from vidcap.files.digests import ContentDigests, digest
from vidcap.files.download import download, is_url

DOWNLOADS = Path("resources/downloads")
UNPACKED = Path("resources/unpacked")


def local_path(source: str | Download, dataset: str, may_download: bool) -> Path:
    if isinstance(source, str):
        if not is_url(source):
            if sys.getfilesystemencoding() == "ascii":
                source = os.fsdecode(source.encode())
            return Path(os.path.expanduser(source))
        source = Download(url=source)
    folder = DOWNLOADS / digest([source.url, source.checksum])
    done = folder.with_suffix(".txt")  # Names the file, so that its checksum is taken only once.
    if done.exists() and (file := folder / done.read_text("utf-8")).is_file():
        return file
    if not may_download:
        raise VidcapError(
            f"{source.url} has not been downloaded yet, and the jobs depend on what it holds.\n"
            f"Build the target results/{dataset}/downloads.txt first."
        )
    file = download(source.url, folder, source.checksum)
    write_text(done, file.name)
    return file


def unpacked(path: Path, digests: ContentDigests) -> Path:
    """The path itself, or for an archive a folder with its content."""
    if not path.is_file() or not is_archive(path):
        return path
    folder = UNPACKED / digests.of(path)
    digests.save()
    if not folder.is_dir():
        unpack(path, folder)
    note = folder.with_suffix(".txt")
    if not note.exists() or note.read_text("utf-8") != str(path):
        write_text(note, str(path))
    return folder


def unpacked_leftovers(digests: ContentDigests) -> Iterator[Path]:
    """The folders of archives that have since been changed or removed."""
    for note in sorted(UNPACKED.glob("*.txt")):
        archive = Path(note.read_text("utf-8"))
        if not archive.is_file() or digests.of(archive) != note.stem:
            yield note.with_suffix("")
