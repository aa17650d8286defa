"""Gather annotation files from the files, folders and archives that a user names."""

import gzip
import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from vidcap.corpus.document import Document
from vidcap.corpus.headings import heading_words
from vidcap.corpus.names import (
    SUBTITLE_EXTENSIONS,
    base_name,
    is_hidden,
    normal_name,
    walk,
    without_extension,
)
from vidcap.corpus.splits import EVAL, SPLIT_NAMES, split_in_name
from vidcap.errors import VidcapError
from vidcap.files.archives import ARCHIVE_SUFFIXES, DAMAGE, is_archive, open_archive
from vidcap.files.download import is_web_page

MAX_FILE_BYTES = 512 * 2**20  # MSR-VTT's largest file has 16 MB.
MAX_PACKING, _ALWAYS_UNPACKED = 200, 2 * 2**20  # MSR-VTT's files pack to about an eighth.
MAX_EMPTY_ROWS = 2_000_000  # A spreadsheet can leave a million.
TABLES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet")
SUFFIXES = (*TABLES, ".caption", *SUBTITLE_EXTENSIONS)
# LICENSE-CC.txt, but not license_plate.txt, which is some video's caption.
_NOTES = re.compile(r"(?i:(readme|licen[sc]e)s?\.|category\.txt|dataset_info)|README|LICEN[SC]E")
_OTHER_FILES = {  # By how they start.
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which can run code. Use JSON",
    (b"\xd0\xcf\x11\xe0",): "an old or locked Excel workbook. Save it as xlsx or CSV",
    (b"version https://git-lfs",): "only a Git LFS pointer. Run `git lfs pull` in its folder",
}
_DOWNLOADERS_NOTES = ".info.json"  # yt-dlp's. Its `description` is the uploader's, and no caption.


def gather(paths: Sequence[Path], suffixes: tuple[str, ...]) -> list[Document]:
    documents = []
    videos: dict[str, list[str]] = {}
    for path, named in _files_on_disk(paths, suffixes, videos).items():
        try:
            if is_archive(path):
                documents += _from_archive(path, suffixes, videos)
            else:
                check_size(str(path), path.stat().st_size)
                documents.append(Document(str(path), _content(str(path), path.read_bytes()), named))
        except OSError as error:
            cause = error.strerror or error
            raise VidcapError(f"{path} cannot be read ({cause}). Check the file.") from error
    # train/ beside another folder tells splits; a lone one named test/ is only somebody's trial.
    told = [_split_around(document) for document in documents]
    homes = {PurePosixPath(document.name).parent for document in documents}
    beside_train = any(home != home.parent / "train" in homes for home in homes if home.name)
    several = len(set(told) - {None}) > 1 or beside_train
    trains = any(split_in_name(document.name) == "train" for document in documents)
    for document, split in zip(documents, told, strict=True):
        document.videos = videos
        if several:
            document.folder_split = split
        elif trains and not set(EVAL).isdisjoint(heading_words(base_name(document.name))):
            document.folder_split = "eval"
    return documents


def _split_around(document: Document) -> str | None:
    folder = PurePosixPath(document.name).parent.name.lower()
    return folder if folder in EVAL else SPLIT_NAMES.get(folder)


def _files_on_disk(
    paths: Sequence[Path], suffixes: tuple[str, ...], videos: dict[str, list[str]]
) -> dict[Path, bool]:
    """Each file once, with whether the user named it. The videos around them are noted."""
    files: dict[Path, bool] = {}
    for path in (Path(path).expanduser() for path in paths):
        if path.is_dir():
            for name in sorted(walk(path)):
                if _note_video(str(path / name), videos):
                    continue
                if _wanted(name, suffixes) or _is_wanted_archive(path, name, suffixes):
                    files.setdefault(path / name, False)
        elif path.exists():
            files[path] = True
        else:
            raise VidcapError(f"{path} does not exist. Check the path, or put the file there.")
    for folder in {path.parent for path, named in files.items() if named}:
        with suppress(OSError):  # A file may be readable in a folder that can't be listed.
            for name in os.listdir(folder):
                _note_video(str(folder / name), videos)
    return files


def _note_video(path: str, videos: dict[str, list[str]]) -> bool:
    if (stem := without_extension(path)) != path:
        videos.setdefault(normal_name(base_name(stem)), []).append(path)
    return stem != path


def check_size(name: str, size: int, packed: int = MAX_FILE_BYTES) -> None:
    if size > MAX_FILE_BYTES:
        raise VidcapError(
            f"{name} holds more than {MAX_FILE_BYTES // 2**20} MB, the limit for an annotation "
            "file or archive. Check that it is the right file, or divide it."
        )
    if size > max(_ALWAYS_UNPACKED, MAX_PACKING * packed):
        raise VidcapError(
            f"{name} unpacks to over {MAX_PACKING} times its size, the limit, so it must be nearly "
            "all empty or repeated rows. Remove those, or unpack it yourself."
        )


def _wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    *folders, file = PurePosixPath(name).parts or [""]
    if any(map(is_hidden, [*folders, file])) or _NOTES.match(file):
        return False
    name = file.lower().removesuffix(".gz")
    return name.endswith(suffixes) and not name.endswith(_DOWNLOADERS_NOTES)


def _is_wanted_archive(folder: Path, name: str, suffixes: tuple[str, ...]) -> bool:
    if not name.lower().endswith(ARCHIVE_SUFFIXES):
        return False
    with open_archive(folder / name) as members:
        return any(_wanted(member.name, suffixes) for member in members)


def _from_archive(
    path: Path, suffixes: tuple[str, ...], videos: dict[str, list[str]]
) -> list[Document]:
    documents, total = [], 0
    with open_archive(path) as members:
        for member in members:
            name = f"{path}/{member.name}"
            if _note_video(name, videos) or not _wanted(member.name, suffixes):
                continue
            check_size(name, total + member.size, path.stat().st_size)
            with member.open() as handle:
                documents.append(Document(name, _content(name, handle.read()), named=False))
            check_size(str(path), total := total + len(documents[-1].data))
    return sorted(documents, key=lambda document: document.name)


def _content(name: str, data: bytes) -> bytes:
    packed = len(data)
    if data.startswith(b"\x1f\x8b"):
        most = min(max(_ALWAYS_UNPACKED, MAX_PACKING * packed), MAX_FILE_BYTES)
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most + 1)
        except DAMAGE as error:
            raise VidcapError(f"{name} is damaged ({error}). Get it again.") from error
    check_size(name, len(data), packed)
    if data.count(b"\n") - len(data.translate(None, b'\r\n\t ,;|"\0')) > MAX_EMPTY_ROWS:
        raise VidcapError(f"{name} has over {MAX_EMPTY_ROWS:,} empty rows, the limit. Remove them.")
    if is_web_page(data):
        raise VidcapError(f"{name} is a web page, not annotations. Download the file itself.")
    for what in (what for starts, what in _OTHER_FILES.items() if data.startswith(starts)):
        raise VidcapError(f"{name} is {what}.")
    return data
