"""A store of bytes by key, which many jobs share without locks, in a few hundred files.

Every file is an immutable, uncompressed zip archive. A new entry is first a file of its own, the
journal, so a killed job loses nothing that it finished. Journal files are then folded into a pack.
A file is deleted only after its entries are in another, and a reader that misses it looks again.
Two jobs may store one key twice; that costs only space, which `prune` gives back.

SQLite, LMDB and the caches built on them need locks or shared memory, which NFS doesn't give, and
a file for each entry would exhaust a cluster's quota of files. Users' caches are in this format.
"""

import json
import os
import shutil
import threading
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from errno import ENOENT, ESTALE
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from vidcap.errors import VidcapError
from vidcap.files.atomic import PARTIAL_SUFFIX, atomic_path
from vidcap.files.formats import Format, damaged

FOLD_EVERY = 256
MAX_PACKS = 200  # Past this, each new pack absorbs the two smallest.
_ABANDONED = 24 * 3600  # Seconds after which a journal file or a partial one has no living job.
_JOURNAL, _PACK = "journal-", "pack-"
_ATTEMPTS = 40  # With growing pauses, long enough for NFS to renew its listing of a folder.


class _GoneError(Exception):
    """Another job has folded this file into a pack."""


class Store:
    def __init__(self, folder: Path, format: Format | None = None) -> None:
        """Without a `format`, a store of any kind can be listed and pruned, but not added to."""
        self.folder, self._format = folder, format
        self._files: dict[str, list[str]] = {}  # The keys in each file.
        self._home: dict[str, str] = {}  # A file that has each key.
        self._added: list[str] = []
        self._finding = threading.Lock()  # Several threads may read.
        self._refresh()

    def __contains__(self, key: str) -> bool:
        return key in self._home

    def __iter__(self) -> Iterator[str]:
        return iter(self._home)

    @contextmanager
    def add(self, key: str) -> Iterator[IO[bytes]]:
        """Write an entry, which exists only if the block succeeds."""
        assert self._format is not None
        name = f"{_JOURNAL}{key}.zip"
        with atomic_path(self.folder / name) as scratch, ZipFile(scratch, "w") as archive:
            archive.comment = json.dumps(self._format.header).encode()
            with archive.open(ZipInfo(key), "w", force_zip64=True) as entry:
                yield entry
        self._files[name], self._home[key] = [key], name
        self._added.append(key)
        if len(self._added) >= FOLD_EVERY:
            self.fold()

    @contextmanager
    def open(self, key: str) -> Iterator[IO[bytes]]:
        """Read an entry. Its checksum is verified when it has been read to the end."""
        with self._finding:
            for _ in self._attempts():
                if key not in self:
                    raise VidcapError(f"{self.folder} no longer holds the video {key}. Rerun.")
                with suppress(_GoneError):
                    path = self.folder / self._home[key]
                    archive = self._open(path.name)
                    break
                self._refresh()
        with archive, _reading(path), archive.open(key) as entry:
            yield entry

    def fold(self, keys: Iterable[str] = ()) -> None:
        """Pack the journal files of this job, and those that a killed one left for `keys`."""
        ours = {f"{_JOURNAL}{key}.zip" for key in (*self._added, *keys)}
        self._added.clear()
        self._refresh()
        journal = [name for name in self._files if name.startswith(_JOURNAL)]
        names = [name for name in journal if name in ours or _abandoned(self.folder / name)]
        packs = [name for name in self._files if name.startswith(_PACK)]
        if names and len(packs) >= MAX_PACKS:
            names += sorted(packs, key=lambda name: _size(self.folder / name))[:2]
        self._repack(names, {key for name in names for key in self._files[name]})

    def prune(self, keep: Collection[str], dry_run: bool) -> int:
        freed, wanted = 0, set(keep)
        for name, keys in sorted(self._files.items(), reverse=True):  # Packs before the journal.
            kept = wanted.intersection(keys)
            wanted -= kept
            if len(kept) < len(keys):
                with suppress(_GoneError), self._open(name) as archive:
                    unwanted = sum(archive.getinfo(key).file_size for key in set(keys) - kept)
                    freed += unwanted if kept else _size(self.folder / name)
                if not dry_run:
                    self._repack([name], kept)
        for partial in filter(_abandoned, self.folder.glob(f".*{PARTIAL_SUFFIX}")):
            freed += _size(partial)
            if not dry_run:
                partial.unlink(missing_ok=True)
        return freed

    def _repack(self, names: list[str], keys: set[str]) -> None:
        """Replace the files `names` with one pack of their entries for `keys`."""
        if keys:
            pack = self.folder / f"{_PACK}{uuid.uuid4().hex}.zip"
            try:
                with atomic_path(pack) as scratch, ZipFile(scratch, "w") as output:
                    for name in names:
                        with suppress(_GoneError), self._open(name) as archive:
                            self._copy(archive, output, keys)
                    if not output.namelist():
                        raise _GoneError
            except _GoneError:
                return
        for name in names:
            (self.folder / name).unlink(missing_ok=True)

    @staticmethod
    def _copy(archive: ZipFile, output: ZipFile, keys: set[str]) -> None:
        output.comment = archive.comment
        for key in sorted(keys.intersection(archive.namelist()).difference(output.namelist())):
            with (
                _reading(Path(archive.filename or "")),
                archive.open(key) as entry,
                output.open(ZipInfo(key), "w", force_zip64=True) as copy,
            ):
                shutil.copyfileobj(entry, copy, 2**20)

    def _refresh(self) -> None:
        for _ in self._attempts():
            with suppress(_GoneError):
                self._files = {name: self._keys(name) for name in self._list("")}
                # A listing made during a fold can miss both the old files and the new one.
                if self._files.keys() >= set(self._list(_PACK)):
                    break
        self._home = {key: name for name, keys in self._files.items() for key in keys}

    def _list(self, prefix: str) -> list[str]:
        names = os.listdir(self.folder) if self.folder.is_dir() else []
        return sorted(name for name in names if name.startswith(prefix or (_JOURNAL, _PACK)))

    def _keys(self, name: str) -> list[str]:
        if name.startswith(_JOURNAL):
            return [name.removeprefix(_JOURNAL).removesuffix(".zip")]
        if name not in self._files:
            with self._open(name) as archive:
                self._files[name] = archive.namelist()
        return self._files[name]

    def _open(self, name: str) -> ZipFile:
        path = self.folder / name
        try:
            archive = ZipFile(path)
            header = dict(json.loads(archive.comment))
        except (BadZipFile, NotImplementedError, TypeError, ValueError) as error:
            raise damaged(path, error) from error
        except OSError as error:
            if error.errno in (ENOENT, ESTALE):
                raise _GoneError from error
            raise
        if self._format is not None:
            self._format.check(path, header)
        return archive

    def _attempts(self) -> Iterator[None]:
        for attempt in range(_ATTEMPTS):
            time.sleep(0.003 * attempt**2)
            yield
        raise VidcapError(f"{self.folder} lists files that can't be opened. Check that storage.")


def stored_keys(store: Path) -> set[str]:
    return set(Store(store))


def prune(store: Path, keep: Collection[str], dry_run: bool = False) -> int:
    """Remove second copies, and all entries but `keep`. Returns the bytes that this frees."""
    return Store(store).prune(keep, dry_run)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, NotImplementedError) as error:
        raise damaged(path, error) from error


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def _abandoned(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime > _ABANDONED
    return False
