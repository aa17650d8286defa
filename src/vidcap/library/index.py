"""One SQLite file beside the records, with their words and vectors. It holds nothing of its own."""

import hashlib
import json
import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from vidcap.captioning.embedding import quantised, unpacked
from vidcap.captioning.records import Record, as_json
from vidcap.errors import VidcapError
from vidcap.features.text import for_search
from vidcap.files.atomic import short_name
from vidcap.text.words import UNSPACED
from vidcap.video.disk import version

VERSION = 2
MEANING = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ("caption", "speech", "screen_text")
_HIDDEN = {"embedding", "thumbnail", "digest", "settings", "last", "sentences"}
_BATCH = 256
_PROBES = 256
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS pieces (
    id INTEGER PRIMARY KEY, key BLOB UNIQUE, model TEXT, seen BLOB, meaning BLOB, record BLOB);
CREATE TABLE IF NOT EXISTS moments (id INTEGER PRIMARY KEY, vectors BLOB);
CREATE TABLE IF NOT EXISTS probes (model TEXT, text BLOB, vector BLOB, UNIQUE (model, text));
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    {", ".join(TEXTS)}, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE IF NOT EXISTS followed (state TEXT);
PRAGMA user_version = {VERSION};
"""
_GAP = "\N{ZERO WIDTH SPACE}"
logger = logging.getLogger(__name__)


class Index:
    def __init__(self, records: Path) -> None:
        if not records.is_file():
            raise VidcapError(
                f"{records} is not a file. Give one that `vidcap caption --jsonl` wrote, or a "
                "library's .parquet table."
            )
        self.records, self.path = records, index_of(records)
        self._db = self._open()
        self._inode = _inode(self.path)

    def was_deleted(self) -> bool:
        return _inode(self.path) != self._inode

    def follow(self) -> str:
        """Add the new records and drop those that have gone. Returns the state that it reached."""
        state = str(version(self.records))  # Before they are read, so that any later change shows.
        if self._db.execute("SELECT state FROM followed").fetchone() == (state,):
            return state
        unseen = dict(self._db.execute("SELECT key, id FROM pieces"))

        def new() -> Iterator[tuple[bytes, Record]]:
            for number, line in enumerate(record_lines(self.records), 1):
                key = hashlib.sha256(line.strip()).digest()[:16]
                if not unseen.pop(key, None) and (record := self._parsed(line, number)):
                    yield key, record

        with tqdm(desc="Indexing", unit=" pieces", disable=None, delay=2, leave=False) as bar:
            coming = new()
            while batch := list(islice(coming, _BATCH)):
                self._add(batch)
                bar.update(len(batch))
        with self._db:
            for table in ("pieces", "words", "moments"):
                self._db.executemany(f"DELETE FROM {table} WHERE rowid = ?", zip(unseen.values()))
            self._db.execute("REPLACE INTO followed (rowid, state) VALUES (1, ?)", [state])
        return state

    def vectors(self, kind: Literal["seen", "meaning"]) -> dict[str, tuple[NDArray[Any], ...]]:
        """By their model: the ids of the pieces that have one, and a row for each."""
        found: dict[str, tuple[list[int], bytearray]] = {}
        for id, model, vector in self._db.execute(
            f"SELECT id, model, {kind} FROM pieces ORDER BY id"
        ):
            if vector:
                model = model if kind == "seen" else MEANING
                ids, rows = found.get(model) or found.setdefault(model, ([], bytearray()))
                ids.append(id)
                rows.extend(vector)
        return {
            model: (np.array(ids), np.frombuffer(rows, np.int8).reshape(len(ids), -1))
            for model, (ids, rows) in found.items()
        }

    def moments(self, id: int) -> NDArray[np.int8]:
        """Their vectors, end to end."""
        (found,) = self._db.execute("SELECT vectors FROM moments WHERE id = ?", [id]).fetchone()
        return np.frombuffer(found, np.int8)

    def probes(self, model: str) -> NDArray[np.int8]:
        """Some of the captions, in that model's space. They stand for what may be asked."""
        some = self._db.execute("SELECT record FROM pieces ORDER BY key LIMIT ?", [_PROBES])
        texts = sorted({as_json(c) for (record,) in some if (c := json.loads(record)["caption"])})
        known = dict(self._db.execute("SELECT text, vector FROM probes WHERE model = ?", [model]))
        if new := [text for text in texts if text not in known]:
            vectors = for_search(model)([parted(json.loads(text)) for text in new])
            known |= zip(new, map(quantised, vectors), strict=True)
            with self._db:
                self._db.execute("DELETE FROM probes WHERE model = ?", [model])
                rows = [(model, text, known[text]) for text in texts]
                self._db.executemany("INSERT INTO probes VALUES (?, ?, ?)", rows)
        return np.frombuffer(b"".join(known[text] for text in texts), np.int8)

    def ids(self) -> NDArray[np.int64]:
        return np.fromiter((id for (id,) in self._db.execute("SELECT id FROM pieces")), np.int64)

    def matching(self, expression: str, most: int) -> list[int]:
        """The pieces that an FTS5 expression finds, up to `most`."""
        query = "SELECT json_group_array(rowid) FROM (SELECT rowid FROM words(?) LIMIT ?)"
        return list(json.loads(self._db.execute(query, [expression, most]).fetchone()[0]))

    def record(self, id: int) -> Record:
        (stored,) = self._db.execute("SELECT record FROM pieces WHERE id = ?", [id]).fetchone()
        record: Record = json.loads(stored)
        return record

    def excerpts(self, id: int, expression: str) -> dict[str, str]:
        """Of a piece's texts that have such words, the part around them."""
        columns = ", ".join(f"snippet(words, {n}, char(1), '', '...', 20)" for n in range(3))
        query = f"SELECT {columns} FROM words(?) WHERE rowid = ?"
        found = zip(TEXTS, self._db.execute(query, [expression, id]).fetchone() or (), strict=False)
        return {key: re.sub(f"[\1{_GAP}]", "", text) for key, text in found if "\1" in text}

    def _add(self, batch: list[tuple[bytes, Record]]) -> None:
        captions = [record["caption"] for _, record in batch if record["caption"]]
        vectors = for_search(MEANING)(list(map(parted, captions))) if captions else ()
        meanings = dict(zip(captions, map(quantised, vectors), strict=True))
        with self._db:
            for key, record in batch:
                shown = as_json({k: v for k, v in record.items() if k not in _HIDDEN})
                model, (seen, *moments) = unpacked(record.get("embedding"))
                row = key, model, seen, meanings.get(record["caption"] or ""), shown
                added = self._db.execute(
                    "INSERT OR IGNORE INTO pieces VALUES (NULL, ?, ?, ?, ?, ?)", row
                )
                if added.rowcount:
                    joined = b"".join(moments) or seen
                    self._db.execute("INSERT INTO moments VALUES (?, ?)", [added.lastrowid, joined])
                    self._db.execute(
                        f"INSERT INTO words (rowid, {', '.join(TEXTS)}) VALUES (?, ?, ?, ?)",
                        [added.lastrowid, *(parted(str(record.get(k) or "")) for k in TEXTS)],
                    )

    def _parsed(self, line: bytes, number: int) -> Record | None:
        """None for one with nothing to find it by, and for a line that is still being written."""
        try:
            record: Record = json.loads(line)
            unpacked(record.get("embedding"))
            if "path" in record and isinstance(record["caption"], str | None):
                return record if any(map(record.get, (*TEXTS, "embedding"))) else None
        except (ValueError, AttributeError, KeyError):
            if not line.strip() or (number > 1 and not line.endswith(b"\n")):
                return None
        raise VidcapError(
            f"{self.records}, line {number}: this is not a record of `vidcap caption --jsonl`. "
            "Delete the line, save the file as UTF-8, or name another file."
        )

    def _open(self) -> sqlite3.Connection:
        if not os.access(self.path.parent, os.W_OK):
            logger.warning("%s is read-only, so the index is not kept.", self.path.parent)
            return _connect(":memory:")
        if not self.path.exists():
            self.path.touch()
            shutil.copymode(self.records, self.path)  # It holds their text.
            self.path.chmod(self.path.stat().st_mode | 0o600)
        return _connect(self.path)


def index_of(records: Path) -> Path:
    return records.with_name(f".{short_name(records)}.index")


def parted(text: str) -> str:
    """With each character of a script that has no spaces as a word."""
    return re.sub(UNSPACED, rf"{_GAP}\g<0>{_GAP}", text.encode(errors="replace").decode())


def _inode(path: Path) -> int | None:
    return path.stat().st_ino if path.exists() else None


def _connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=60, check_same_thread=False)
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) == 0:
        db.executescript(_SCHEMA)
    elif found != VERSION:
        raise sqlite3.DatabaseError("another release made it")
    return db


def record_lines(path: Path) -> Iterator[bytes]:
    """A table's rows come as a journal's lines."""
    with path.open("rb") as file:
        if not file.peek(4).startswith(b"PAR1"):
            yield from file
            return
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        for batch in pq.ParquetFile(path).iter_batches(_BATCH):
            for row in batch.to_pylist():
                kept = {k: v for k, v in row.items() if v is not None or k == "caption"}
                yield as_json(kept) + b"\n"
    except (pa.ArrowException, TypeError) as error:
        raise VidcapError(f"{path} is not a library's table ({error}). Make it again.") from error
