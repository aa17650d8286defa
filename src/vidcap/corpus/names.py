"""How videos are named, in annotations and on disk."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vidcap.errors import VidcapError

VIDEO_EXTENSIONS = frozenset(
    """
    .mp4 .m4v .mov .avi .webm .mkv .ts .mts .m2ts .gif .h264 .264 .h265 .hevc
    .mpg .mpeg .flv .wmv .ogv .3gp .mxf .webp .apng
    """.split()  # noqa: SIM905
)
INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u2060\ufeff\ud800-\udfff]"
)
SUBTITLE_EXTENSIONS = (".srt", ".vtt", ".ass", ".ssa")
SUBTITLE_LANGUAGE = re.compile(r"\.([a-z]{2,3})(?:[-_][A-Za-z]{2,4})?(?=\.(?:srt|vtt|ass|ssa)$)")
_MOUNT = "Mount its disk, or remove the link."


def normal_name(name: str) -> str:
    """One spelling, whichever system wrote it: macOS decomposes accents, Windows uses `\\`."""
    if not name.isascii():  # In an ASCII locale, a file's name comes as escaped bytes.
        with suppress(UnicodeError):
            name = name.encode(errors="surrogateescape").decode()
    name = unicodedata.normalize("NFC", name).replace("\\", "/")
    return "/".join(part for part in name.split("/") if part not in ("", "."))


@lru_cache(maxsize=2**10)  # A video's rows mostly follow each other.
def video_name(written: str) -> str:
    return normal_name(INVISIBLE.sub("", written).strip())


@lru_cache(maxsize=2**10)
def video_stem(written: str) -> str:
    """A video's name without its folder and its extension."""
    return base_name(without_extension(video_name(written)))


def without_extension(name: str, suffixes: Collection[str] = VIDEO_EXTENSIONS) -> str:
    """Only a known extension goes, since ids may hold dots."""
    stem, dot, extension = name.rpartition(".")
    return stem if stem and dot + extension.lower() in suffixes else name


def sidecar_stem(name: str) -> str:
    """The video that a file is named after: `a` for a.txt, a.mp4.txt and a.en.vtt."""
    return without_extension(os.path.splitext(SUBTITLE_LANGUAGE.sub("", normal_name(name)))[0])


def base_name(name: str) -> str:
    return name.rpartition("/")[2]


def folders(name: str) -> set[str]:
    """The folders in a normal name, whatever their case."""
    return set(name.casefold().split("/")[:-1])


def is_hidden(name: str) -> bool:
    """What systems and editors leave beside people's files."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def walk(folder: Path, unseen: dict[Path, str] | None = None) -> Iterator[str]:
    """The visible files under a folder, as relative paths. A linked folder is entered once.

    `unseen` gets a message for each folder that can't be listed and each link that leads to
    nothing. Without it, such a folder is an error and such a link is passed over.
    """
    seen = set()
    real, linked = [""], list[str]()
    while real or linked:  # Real folders first, so that a file gets the name that has no link.
        prefix = real.pop() if real else linked.pop(0)
        here = folder / prefix
        if (identity := here.resolve()) in seen:
            continue
        seen.add(identity)
        try:
            entries = sorted(os.scandir(here), key=lambda entry: entry.name)
        except OSError as error:
            why = f"{here} cannot be listed ({error.strerror}). Check the path and its permissions."
            if unseen is None:
                raise VidcapError(why) from error
            unseen[here] = why
            continue
        if unseen is not None and not entries and here.is_symlink():  # As a bare mount point is.
            unseen[here] = f"{here} is a link to an empty folder. {_MOUNT}"
        for entry in entries:
            if is_hidden(entry.name) or entry.name == "lost+found":
                continue
            if not entry.is_symlink():
                if entry.is_dir():
                    real.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name
            elif not os.path.exists(entry):
                if unseen is not None:
                    unseen[Path(entry)] = f"{entry.path} is a link that leads nowhere. {_MOUNT}"
            elif not os.path.isdir(entry):
                yield prefix + entry.name
            elif not identity.is_relative_to(Path(entry).resolve()):
                linked.append(f"{prefix}{entry.name}/")
