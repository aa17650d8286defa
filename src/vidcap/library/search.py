"""Ranking pieces by what is seen, by what their captions mean, and by their exact words.

The score is a weighted sum. Every piece's vectors are compared, in 8 bits, so none is missed.
"""

import logging
import math
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from vidcap.captioning.embedding import SCALE
from vidcap.captioning.records import Record
from vidcap.errors import VidcapError
from vidcap.features.text import for_search
from vidcap.library.index import Index, index_of, parted

# Of the two cosines. They are not fitted: `python -m benchmarks.search` can measure them.
SEEN, MEANING = 1.0, 0.08
# Of the share of the query's words that are said or shown, which no vector stands for, and of
# having all of them in any text. These outweigh the cosines, so that a name finds its piece.
HEARD, WHOLE = 0.2, 0.1
COMMON = 10_000  # A word that more pieces have tells little, and would take long to count.
_FILLERS = """a about an and are as at be been being by for from he her his how i in into is it its
of on onto or s she some someone that the their there they this to was we were what when where which
while who with you"""
logger = logging.getLogger(__name__)


class Hit(Record, total=False):
    score: float
    matched: dict[str, str]  # By the record's key, the text around the query's words.


class Library:
    """A records file or a library's table. Each query sees the records as they then stand."""

    def __init__(self, records: str | os.PathLike[str]) -> None:
        self._records, self._state = Path(records).expanduser(), ""
        with self._blaming():
            self._index = Index(self._records)

    def search(self, query: str, n: int = 10) -> list[Hit]:
        """The best `n` pieces, the best first."""
        words = re.findall(r"[^\W_]+", parted(query).lower())
        if not words or n < 1:
            raise VidcapError("The query has no words, or asks for no pieces. Give some.")
        telling = [word for word in words if word not in _FILLERS.split()] or words
        terms = [f'"{word}"' for word in dict.fromkeys(telling)]  # Quoted, they are no syntax.
        with self._blaming():
            self._follow()
            scores = self._blank.copy()
            for weight, by_model in (SEEN, self._seen), (MEANING, self._meaning):
                for model, (ids, rows) in by_model.items():
                    cosines = _cosines(rows, for_search(model)([parted(query)])[0])
                    # A piece that has no such vector counts as an average one.
                    scores[ids] += weight * (cosines - cosines.mean())
            self._add_words(scores, terms)
            best = torch.from_numpy(scores).topk(min(n, self._count)).indices.tolist()
            return [
                Hit(
                    **self._index.record(id),
                    score=round(float(scores[id]), 4),
                    matched=self._index.excerpts(id, " OR ".join(terms)),
                )
                for id in best
            ]

    def _add_words(self, scores: NDArray[np.float32], terms: list[str]) -> None:
        """Each counts by its rarity."""
        found = {term: self._index.matching(term, COMMON) for term in terms}
        rarity = {
            term: math.log(1 + (self._count + 1) / (len(ids) + 1))
            for term, ids in found.items()
            if len(ids) < COMMON
        }
        for term, own in rarity.items():
            ids = self._index.matching(f"{{speech screen_text}}: {term}", COMMON)
            scores[ids] += HEARD * own / sum(rarity.values())
        if len(ids := self._index.matching(" AND ".join(terms), COMMON)) < COMMON:
            scores[ids] += WHOLE

    def _follow(self) -> None:
        if self._index.was_deleted():
            self._index, self._state = Index(self._records), ""
        if (state := self._index.follow()) == self._state:
            return
        self._seen, self._meaning = self._index.vectors("seen"), self._index.vectors("meaning")
        ids = self._index.ids()
        self._count, self._state = len(ids), state
        self._blank = np.full(ids.max(initial=0) + 1, -np.inf, np.float32)  # By id.
        self._blank[ids] = 0
        if unseen := len(ids) - sum(len(own) for own, _ in self._seen.values()):
            told = "%s: %d of %d pieces have no embedding, so only their text is searched."
            logger.info(told, self._records, unseen, len(ids))

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise VidcapError(
                f"The index {index_of(self._records)} can't be used ({error}). Delete it, and "
                "the next search makes it again."
            ) from error


opened = lru_cache(1)(Library)  # For `vidcap.search`, which would load the vectors each time.


def _cosines(rows: NDArray[Any], query: NDArray[np.float32]) -> NDArray[np.float32]:
    step = np.abs(query).max() / SCALE
    column = torch.from_numpy((query / step).round().astype(np.int8))[:, None]
    products = torch._int_mm(torch.from_numpy(rows), column)[:, 0].float().numpy()
    return np.asarray(products * (step / SCALE))
