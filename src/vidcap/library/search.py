"""Ranking pieces by what is seen, by what their captions mean, and by their exact words.

The score is a weighted sum. Every piece's vectors are compared, in 8 bits, so none is missed.
The best get a closer look: at their moments, and at how near they are to any text at all.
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

# Of the two cosines, and of a piece's cosine with the probes that are nearest to it. Some pictures
# are near to every text, and would win whatever is asked. Chosen on msrvtt800's hold-out.
SEEN, MEANING, HUB = 1.0, 0.04, 0.5
NEAREST_PROBES, FINALISTS = 4, 100
# Of the share of the query's words that are said or shown, which no vector stands for, and of
# having all of them in any text. These outweigh the cosines, so that a name finds its piece.
HEARD, WHOLE = 0.2, 0.1
COMMON = 10_000  # A word that more pieces have tells little, and would take long to count.
_FILLERS = """a about an and are as at be been being by for from he her his how i in into is it its
of on onto or s she some someone that the their there they this to was we were what when where which
while who with you"""
Floats = NDArray[np.float32]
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
            count = min(max(n, FINALISTS), self._count)
            finalists = torch.from_numpy(scores).topk(count).indices.numpy()
            for model in self._seen:
                self._look_closer(scores, finalists, model, for_search(model)([parted(query)])[0])
            best = finalists[np.argsort(-scores[finalists], kind="stable")[:n]].tolist()
            return [
                Hit(
                    **self._index.record(id),
                    score=round(float(scores[id]), 4),
                    matched=self._index.excerpts(id, " OR ".join(terms)),
                )
                for id in best
            ]

    def _look_closer(
        self, scores: Floats, finalists: NDArray[np.int64], model: str, query: Floats
    ) -> None:
        """A piece is now as near as the mean of its own cosine and its nearest moment's."""
        ids, rows = self._seen[model]
        places = ids.searchsorted(finalists).clip(max=len(ids) - 1)
        places = places[ids[places] == finalists]
        texts = np.vstack(
            [query, self._probes[model].reshape(-1, len(query)) / np.float32(SCALE)]
        ).T
        changes = []
        for place in places:
            moments = self._index.moments(int(ids[place])).reshape(-1, len(query))
            whole = rows[place] @ texts / SCALE
            asked, *probed = (whole + (moments @ texts).max(axis=0) / SCALE) / 2
            hub = np.mean(np.sort(probed)[-NEAREST_PROBES:]) if probed else 0
            changes.append(asked - whole[0] - HUB * hub)
        if changes:
            scores[ids[places]] += SEEN * (changes - np.mean(changes))

    def _add_words(self, scores: Floats, terms: list[str]) -> None:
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
        self._probes = {model: self._index.probes(model) for model in self._seen}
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


def _cosines(rows: NDArray[Any], query: Floats) -> Floats:
    step = np.abs(query).max() / SCALE
    column = torch.from_numpy((query / step).round().astype(np.int8))[:, None]
    products = torch._int_mm(torch.from_numpy(rows), column)[:, 0].float().numpy()
    return np.asarray(products * (step / SCALE))
