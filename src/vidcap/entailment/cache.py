"""The NLI model's answers, in memory and in a folder that jobs share without locks.

A file is written once and never changed. When there are many, a job writes what it has read as
one, and then deletes them. The worst that a race can cause is an answer computed twice.
"""

import hashlib
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from vidcap.entailment.text import Pair
from vidcap.files.atomic import atomic_path
from vidcap.files.formats import Format, damaged

# How far off an answer in a rough precision may be. Nearer to a threshold, float32 is run too.
MARGINS = {"bfloat16": 0.5, "int8": 3.0}
MOST_PAIRS = 4_000_000  # At 20 bytes each; the oldest go first.
MOST_UNSAVED = 100_000
MOST_FILES = 16
_PACK = Format("entailment", 1)

Keys = NDArray[np.int64]
Values = NDArray[np.float32]


class PairCache:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._files: set[Path] = set()  # Those whose content is in the arrays.
        self._keys: Keys = np.empty(0, np.int64)  # Oldest first.
        self._values: Values = np.empty(0, np.float32)
        self._order = np.argsort(self._keys)
        self._unsaved: dict[int, float] = {}
        self._absorb(self._read_new_files())

    def __len__(self) -> int:
        return len(self._keys) + len(self._unsaved)

    def get(self, pairs: Sequence[Pair]) -> Values:
        """NaN for a pair that is not known."""
        keys = [_key(pair) for pair in pairs]
        values = np.array([self._unsaved.get(key, np.nan) for key in keys], np.float32)
        if len(self._keys):
            wanted = np.array(keys, np.int64)
            rank = np.searchsorted(self._keys, wanted, sorter=self._order)
            place = self._order.take(rank, mode="clip")
            values = np.where(self._keys[place] == wanted, self._values[place], values)
        return values

    def put(self, pairs: Sequence[Pair], values: Values) -> None:
        self._unsaved.update(zip(map(_key, pairs), values.tolist(), strict=True))
        if len(self._unsaved) >= MOST_UNSAVED:
            self.save()

    def save(self) -> None:
        """Store the new answers, and take up those that other jobs have stored since."""
        if not self._unsaved:
            return
        keys = np.array(list(self._unsaved), np.int64)
        values = np.array(list(self._unsaved.values()), np.float32)
        self._absorb([*self._read_new_files(), (keys, values)])
        self._unsaved = {}
        if self._folder is None:
            return
        merged = set(self._files) if len(self._files) >= MOST_FILES else set()
        if merged:
            keys, values = self._keys, self._values
        path = self._folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.safetensors"
        with atomic_path(path) as scratch:
            scratch.write_bytes(save({"keys": keys, "values": values}, _PACK.header))
        for old in merged:
            old.unlink(missing_ok=True)
        self._files = self._files - merged | {path}

    def _read_new_files(self) -> list[tuple[Keys, Values]]:
        present = set(self._folder.glob("*.safetensors")) if self._folder else set()
        packs = []
        for path in sorted(present - self._files):
            try:
                with safe_open(path, "numpy") as file:
                    _PACK.check(path, file.metadata() or {})
                    packs.append((file.get_tensor("keys"), file.get_tensor("values")))
            except FileNotFoundError:  # Another job has merged it; the next save finds the result.
                continue
            except SafetensorError as error:
                raise damaged(path, error) from error
        self._files = present
        return packs

    def _absorb(self, packs: Sequence[tuple[Keys, Values]]) -> None:
        keys = np.concatenate([self._keys, *(keys for keys, _ in packs)])
        values = np.concatenate([self._values, *(values for _, values in packs)])
        kept = np.sort(np.unique(keys, return_index=True)[1])[-MOST_PAIRS:]
        self._keys, self._values = keys[kept], values[kept]
        self._order = np.argsort(self._keys)


def _key(pair: Pair) -> int:
    digest = hashlib.blake2b("\t".join(pair).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
