"""The ablation table: cross-validated scores with intervals, and how the captions came about."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidcap.corpus.clips import load_clips
from vidcap.entailment.text import normalise
from vidcap.files.formats import write_tsv
from vidcap.metrics.scores import Scores, SplitScores, SystemScores
from vidcap.metrics.significance import compare, intervals
from vidcap.report import significance
from vidcap.report.tables import cells, decimals

SHARES = ("unentailed", "copied")  # Of the captions, in percent.
_INTERVALS = ("low", "high", "gain", "gain_low", "gain_high")  # Of CIDEr-D; gain, on the first row.


class Fold(NamedTuple):
    train: Path
    held_out: Path


def write_ablation(
    scores: Path, folds: Mapping[str, Sequence[Fold]], table: Path, tests: Path
) -> None:
    """Write a row for each system, and to `tests` the paired tests of every metric and share."""
    scored, written = SplitScores.load(scores), cache(_written)
    systems = {}
    for name, system in scored.systems.items():
        seen = {
            clip.id: written(fold.train)
            for fold in folds[name]
            for clip in load_clips(fold.held_out)
        }
        systems[name] = _with_shares(system.ensemble, seen)

    first = next(iter(systems.values()))
    columns = ("system", "videos", *scored.metrics, *_INTERVALS, *SHARES, "distinct")
    write_tsv(table, columns, [_row(name, each, first) for name, each in systems.items()])
    paired = replace(scored, systems={k: SystemScores(each, {}) for k, each in systems.items()})
    rows = significance.significance_rows("cv", paired, (*scored.metrics, *SHARES))
    write_tsv(tests, significance.COLUMNS, rows)


def _written(clips: Path) -> set[str]:
    return {normalise(caption) for clip in load_clips(clips) for caption in clip.captions}


def _with_shares(scores: Scores, seen: Mapping[str, set[str]]) -> Scores:
    """A caption is copied if the model that wrote it was trained on one with the same words."""
    pairs = zip(scores.ids, scores.captions, strict=True)
    flags = {"copied": [normalise(caption) in seen[id] for id, caption in pairs]}
    if scores.entailed is not None:
        flags["unentailed"] = [not each for each in scores.entailed]
    shares = {name: np.array(each, float)[:, None] for name, each in flags.items()}
    totals = {name: 100 * float(each.mean()) for name, each in shares.items()}
    return replace(scores, totals=scores.totals | totals, statistics=scores.statistics | shares)


def _row(name: str, scores: Scores, first: Scores) -> dict[str, object]:
    values: list[float] = [*intervals(scores).get("CIDEr-D", ())]
    if scores is not first and (gain := compare(scores, first).get("CIDEr-D")):
        values += [gain.difference, gain.low, gain.high]
    return {
        "system": name,
        "videos": scores.videos,
        **cells(scores.totals),
        **dict(zip(_INTERVALS, map(decimals, values), strict=False)),
        **{share: decimals(scores.totals.get(share)) for share in SHARES},
        "distinct": scores.distinct_captions,
    }
