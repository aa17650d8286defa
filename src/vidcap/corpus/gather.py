"""Gather annotation files from the files, folders and archives that a user names."""

import gzip
import io
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from vidcap.corpus.document import Document
from vidcap.corpus.names import is_hidden, walk
from vidcap.corpus.splits import SPLIT_NAMES
from vidcap.errors import VidcapError
from vidcap.files.archives import ARCHIVE_SUFFIXES, DAMAGE, Member, is_archive, open_archive
from vidcap.files.download import is_web_page

MAX_FILE_BYTES = 512 * 2**20  # MSR-VTT's largest file has 16 MB.
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".xls")
_NOTES = ("readme", "license", "licence", "category.txt")


def _files_on_disk(paths: Sequence[Path], suffixes: tuple[str, ...]) -> dict[Path, bool]:
    """Each file once, with whether the user named it."""
    files: dict[Path, bool] = {}
    for path in (Path(path).expanduser() for path in paths):
        if path.is_dir():
            for name in sorted(walk(path)):
                if _wanted(name, suffixes) or _is_wanted_archive(path, name, suffixes):
                    files.setdefault(path / name, False)
        elif path.exists():
            files[path] = True
        else:
            raise VidcapError(f"{path} does not exist. Check the path, or put the file there.")
    return files


def gather(paths: Sequence[Path], suffixes: tuple[str, ...]) -> list[Document]:
    documents = []
    for path, named in _files_on_disk(paths, suffixes).items():
        try:
            if is_archive(path):
                documents += _from_archive(path, suffixes)
            else:
                with path.open("rb") as handle:
                    data = _content(str(path), path.stat().st_size, handle)
                documents.append(Document(str(path), data, named))
        except OSError as error:
            cause = error.strerror or error
            raise VidcapError(f"{path} cannot be read ({cause}). Check the file.") from error
    # train/ beside test/ tells splits; a lone folder named test/ is only somebody's trial.
    told = [SPLIT_NAMES.get(PurePosixPath(each.name).parent.name.lower()) for each in documents]
    if len(set(told) - {None}) > 1:
        for document, split in zip(documents, told, strict=True):
            document.folder_split = split
    return documents


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise VidcapError(
            f"{name} holds more than {MAX_FILE_BYTES // 2**20} MB, the limit for an annotation "
            "file or archive. Check that it is the right file, or divide it."
        )


def _wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    *folders, file = PurePosixPath(name).parts or [""]
    if any(map(is_hidden, [*folders, file])) or file.lower().startswith(_NOTES):
        return False
    return file.lower().removesuffix(".gz").endswith(suffixes)


def _chosen(members: Iterator[Member], suffixes: tuple[str, ...]) -> Iterator[Member]:
    return (member for member in members if _wanted(member.name, suffixes))


def _is_wanted_archive(folder: Path, name: str, suffixes: tuple[str, ...]) -> bool:
    if not name.lower().endswith(ARCHIVE_SUFFIXES):
        return False
    with open_archive(folder / name) as members:
        return any(_chosen(members, suffixes))


def _from_archive(path: Path, suffixes: tuple[str, ...]) -> list[Document]:
    documents, total = [], 0
    with open_archive(path) as members:
        for member in _chosen(members, suffixes):
            name = f"{path}/{member.name}"
            with member.open() as handle:
                documents.append(Document(name, _content(name, member.size, handle), named=False))
            total += len(documents[-1].data)
            check_size(str(path), total)
    return sorted(documents, key=lambda document: document.name)


def _content(name: str, size: int, handle: IO[bytes]) -> bytes:
    check_size(name, size)
    data = handle.read(MAX_FILE_BYTES + 1)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except DAMAGE as error:
            raise VidcapError(f"{name} is damaged ({error}). Get it again.") from error
    check_size(name, len(data))
    if is_web_page(data):
        raise VidcapError(f"{name} is a web page, not annotations. Download the file itself.")
    if data.startswith(b"version https://git-lfs"):
        raise VidcapError(f"{name} is only a Git LFS pointer. Run `git lfs pull` in its folder.")
    return data
