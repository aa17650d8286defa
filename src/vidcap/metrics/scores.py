"""Scores as they are stored: totals, and each video's statistics from which they follow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vidcap.files.formats import Format, damaged

METRICS = ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr-D", "CIDEnt")
GROUNDING = "Grounding"  # An optional last metric.
_SCORES = Format("scores", 1)

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Scores:
    """One set of captions, one for each video."""

    ids: tuple[str, ...] = ()
    captions: tuple[str, ...] = ()
    # Every metric, x100. None where it was not computed.
    totals: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(METRICS))
    # (videos, width) for each computed metric. See metrics/totals.py.
    statistics: dict[str, Array] = field(default_factory=dict)
    entailed: tuple[bool, ...] | None = None

    @property
    def videos(self) -> int:
        return len(self.ids)

    @property
    def distinct_captions(self) -> int:
        return len(set(self.captions))

    @property
    def cider(self) -> dict[str, float]:
        """Each video's CIDEr-D, x100. Empty where that was not computed."""
        if "CIDEr-D" not in self.statistics:
            return {}
        values = (100 * self.statistics["CIDEr-D"][:, 0]).tolist()
        return dict(zip(self.ids, values, strict=True))

    def to_dict(self) -> dict[str, Any]:
        statistics = {metric: rows.tolist() for metric, rows in self.statistics.items()}
        return vars(self) | {"statistics": statistics}

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        return cls(
            tuple(content["ids"]),
            tuple(content["captions"]),
            content["totals"],
            {metric: np.array(rows, float) for metric, rows in content["statistics"].items()},
            None if content["entailed"] is None else tuple(content["entailed"]),
        )


@dataclass(frozen=True)
class SystemScores:
    ensemble: Scores
    seeds: dict[str, Scores]  # By label; empty for a baseline.

    @property
    def models(self) -> int:
        return len(self.seeds)


@dataclass(frozen=True)
class SplitScores:
    systems: dict[str, SystemScores]
    expected_videos: int  # The split's clips that have references.
    signature: str

    @property
    def metrics(self) -> tuple[str, ...]:
        return metrics_of([self])

    def save(self, path: Path) -> None:
        systems = {
            name: {
                "ensemble": system.ensemble.to_dict(),
                "seeds": {label: scores.to_dict() for label, scores in system.seeds.items()},
            }
            for name, system in self.systems.items()
        }
        _SCORES.write(path, vars(self) | {"systems": systems})

    @classmethod
    def load(cls, path: Path) -> Self:
        content = _SCORES.read(path)
        try:
            systems = {
                name: SystemScores(
                    Scores.from_dict(system["ensemble"]),
                    {label: Scores.from_dict(each) for label, each in system["seeds"].items()},
                )
                for name, system in content["systems"].items()
            }
            return cls(systems, content["expected_videos"], content["signature"])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise damaged(path, repr(error)) from error


def metrics_of(splits: Iterable[SplitScores]) -> tuple[str, ...]:
    """The columns of a table of these splits."""
    totals = (each.ensemble.totals for split in splits for each in split.systems.values())
    return (*METRICS, GROUNDING) if any(GROUNDING in each for each in totals) else METRICS
