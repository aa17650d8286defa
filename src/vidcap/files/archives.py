"""Zip and tar archives: reading their members, and unpacking them safely."""

import gzip
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, cast

from tqdm import tqdm

from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800
DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    link: str | None = None  # Where a link points, from its own folder.


def is_archive(path: Path) -> bool:
    """Judge by the name, or else by the content: a download may have no extension."""
    if path.is_dir():
        return False
    if path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return True
    try:
        if _is_zip(path):
            with zipfile.ZipFile(path) as archive:
                return "[Content_Types].xml" not in archive.namelist()  # A workbook is a zip too.
        with tarfile.open(path) as tar:
            return tar.next() is not None
    except (OSError, *DAMAGE):
        return False


@contextmanager
def open_archive(archive: Path) -> Iterator[Iterator[Member]]:
    """Yield the files and links of an archive. Damage met inside the block is a VidcapError."""
    if not archive.is_file():
        raise VidcapError(f"{archive} does not exist. Check the path.")
    try:
        if _is_zip(archive):
            with zipfile.ZipFile(archive) as zipped:
                yield _zip_members(archive, zipped)
        else:
            with tarfile.open(archive) as tar:
                yield _tar_members(tar)
    except (*DAMAGE, NotImplementedError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise VidcapError(
            f"{archive} cannot be read as a zip or tar archive ({cause}). "
            "Download it again, or unpack it yourself and name the folder."
        ) from error


def unpack(archive: Path, folder: Path) -> None:
    """Replace `folder` with the archive's content, or leave it as it was."""
    with atomic_path(folder) as scratch, open_archive(archive) as members:
        scratch.mkdir()
        links = {}
        try:
            for member in tqdm(members, f"Unpacking {archive.name}", unit=" files", disable=None):
                name = PureWindowsPath(member.name)
                if name.anchor or ".." in name.parts:
                    raise _escapes(archive, member.name)
                if member.link is None:
                    _extract(archive, member, scratch)
                else:
                    links[member.name] = member.link
            _link(archive, links, scratch.resolve())  # Last, so nothing is written through one.
        except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
            raise VidcapError(
                f"{archive} uses the name {Path(error.filename2 or error.filename).name} for two "
                "things. Unpack it yourself and name the folder."
            ) from error


def _extract(archive: Path, member: Member, root: Path) -> None:
    if member.size > shutil.disk_usage(root).free:
        raise VidcapError(
            f"{archive}: no room on the disk for {member.name} ({member.size:,} bytes). "
            "Free some space and rerun."
        )
    target = root / member.name
    target.parent.mkdir(parents=True, exist_ok=True)
    with member.open() as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)


def _link(archive: Path, links: dict[str, str], root: Path) -> None:
    def check(name: str, path: Path) -> None:
        if not Path(os.path.realpath(path)).is_relative_to(root):
            raise _escapes(archive, name)

    for name, target in links.items():
        if os.path.isabs(target):
            raise _escapes(archive, name)
        check(name, (root / name).parent)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(target)
    for name in links:  # Only now is it known where a chain of links ends.
        check(name, root / name)


def _escapes(archive: Path, name: str) -> VidcapError:
    return VidcapError(
        f"{archive}: its member {name} leads outside the archive's folder, so nothing was "
        "unpacked. Get the archive from a source that you trust."
    )


def _is_zip(path: Path) -> bool:
    with path.open("rb") as handle:
        return handle.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def _zip_members(path: Path, archive: zipfile.ZipFile) -> Iterator[Member]:
    for info in archive.infolist():
        if info.flag_bits & _ZIP_ENCRYPTED:
            raise VidcapError(f"{path} needs a password. Unpack it yourself and name the folder.")
        name = _zip_name(info).replace("\\", "/")
        if not name.endswith("/"):
            yield Member(name, info.file_size, partial(archive.open, info))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 names without the flag that says so."""
    if info.flag_bits & _ZIP_UTF8:
        return info.filename
    try:
        return info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _tar_members(archive: tarfile.TarFile) -> Iterator[Member]:
    for info in archive:
        opener = cast(Callable[[], IO[bytes]], partial(archive.extractfile, info))
        if info.isfile():
            yield Member(info.name, info.size, opener)
        elif info.issym():
            yield Member(info.name, 0, opener, info.linkname)
        elif info.islnk():  # A hard link's target is given from the archive's root.
            up = [".."] * (len(PurePosixPath(info.name).parts) - 1)
            yield Member(info.name, 0, opener, str(PurePosixPath(*up, info.linkname)))
