"""Zip and tar archives: reading their files, and unpacking them safely."""

import gzip
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from tqdm import tqdm

from vidcap.errors import VidcapError
from vidcap.files.atomic import atomic_path

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
)
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800


@dataclass(frozen=True)
class PackedFile:
    name: str
    size: int
    open: Callable[[], IO[bytes]]


def is_archive(path: Path) -> bool:
    """Judge by the name, or else by the content: a download may have no extension."""
    if path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return not path.is_dir()
    with suppress(OSError, VidcapError), _opened(path) as archive:
        if isinstance(archive, zipfile.ZipFile):
            return "[Content_Types].xml" not in archive.namelist()  # A workbook is a zip too.
        return archive.next() is not None
    return False


@contextmanager
def open_archive(path: Path) -> Iterator[Iterator[PackedFile]]:
    """Yield the files of an archive. Damage met inside the block is a VidcapError."""
    with _opened(path) as archive:
        if isinstance(archive, zipfile.ZipFile):
            files = _zip_files(path, archive)
            yield (PackedFile(f.filename, f.file_size, partial(archive.open, f)) for f in files)
        else:
            extract: Any = archive.extractfile
            yield (PackedFile(f.name, f.size, partial(extract, f)) for f in archive if f.isfile())


def unpack(path: Path, folder: Path) -> None:
    """Replace `folder` with the archive's content, or leave it as it was."""

    def checked(members: Iterable[Any], name: str, size: str) -> Iterator[Any]:
        for member in tqdm(members, f"Unpacking {path.name}", unit=" files", disable=None):
            place = PureWindowsPath(getattr(member, name))
            if place.anchor or ".." in place.parts:  # The libraries would rename it in silence.
                raise _escapes(path, getattr(member, name))
            if getattr(member, size) > shutil.disk_usage(scratch).free:
                raise VidcapError(f"{path}: no room on the disk to unpack it. Free some space.")
            yield member

    with atomic_path(folder) as scratch, _opened(path) as archive:
        scratch.mkdir()
        try:
            if isinstance(archive, zipfile.ZipFile):
                archive.extractall(
                    scratch, checked(_zip_files(path, archive), "filename", "file_size")
                )
            else:
                archive.extractall(scratch, checked(archive, "name", "size"), filter="data")
        except tarfile.FilterError as error:
            raise _escapes(path, error.tarinfo.name) from error
        except (FileExistsError, NotADirectoryError, IsADirectoryError, KeyError) as error:
            raise VidcapError(
                f"{path} has names or links that clash ({error}). Unpack it yourself and name "
                "the folder."
            ) from error
        for link in filter(Path.is_symlink, scratch.rglob("*")):  # The filter misses a chain.
            if link.exists() and not link.resolve().is_relative_to(scratch.resolve()):
                raise _escapes(path, link.name)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
    if not path.is_file():
        raise VidcapError(f"{path} does not exist. Check the path.")
    with path.open("rb") as handle:  # is_zipfile would accept a tar that ends in a zip.
        is_zip = handle.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    try:
        with zipfile.ZipFile(path) if is_zip else tarfile.open(path) as archive:
            yield archive
    except (*DAMAGE, NotImplementedError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise VidcapError(
            f"{path} cannot be read as a zip or tar archive ({cause}). "
            "Download it again, or unpack it yourself and name the folder."
        ) from error


def _zip_files(path: Path, archive: zipfile.ZipFile) -> Iterator[zipfile.ZipInfo]:
    for info in archive.infolist():
        if info.flag_bits & _ZIP_ENCRYPTED:
            raise VidcapError(f"{path} needs a password. Unpack it yourself and name the folder.")
        if not info.flag_bits & _ZIP_UTF8:  # macOS and Info-ZIP write UTF-8 and don't say so.
            with suppress(UnicodeError):
                info.filename = info.filename.encode("cp437").decode()
        info.filename = info.filename.replace("\\", "/")
        if not info.is_dir():
            yield info


def _escapes(path: Path, name: str) -> VidcapError:
    return VidcapError(
        f"{path}: its member {name} is a device or leads outside the archive's folder, so nothing "
        "was unpacked. Get the archive from a source that you trust."
    )
