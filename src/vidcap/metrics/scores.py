"""Scores as they are stored: totals, and each video's statistics from which they follow."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vidcap.files.formats import Format, damaged
from vidcap.text.claims import Span, Verdict

METRICS = ("BLEU-4", "METEOR", "ROUGE-L", "CIDEr-D", "CIDEnt")
CLAIM_METRICS = ("Supported", "Covered", "ClaimF1")
GROUNDING = "Grounding"
OPTIONAL_METRICS = (*CLAIM_METRICS, GROUNDING)
_SCORES = Format("scores", 1)

Array = NDArray[np.float64]


@dataclass(frozen=True)
class JudgedClaim:
    text: str
    support: float  # From 0 to 1.
    verdict: Verdict
    doubtful: tuple[Span, ...] = ()  # Its words that lack support, as places in the caption.

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        spans = tuple((start, end) for start, end in content["doubtful"])
        return cls(content["text"], content["support"], content["verdict"], spans)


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
    claims: tuple[tuple[JudgedClaim, ...], ...] | None = None  # Each caption's.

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

    def doubtful(self, id: str) -> list[Span]:
        """The places of the words that lack support in a video's caption, in order."""
        claims = self.claims[self.ids.index(id)] if self.claims else ()
        merged: list[Span] = []
        for start, end in sorted(span for claim in claims for span in claim.doubtful):
            if merged and start <= merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged

    def to_dict(self) -> dict[str, Any]:
        statistics = {metric: rows.tolist() for metric, rows in self.statistics.items()}
        content = vars(self) | {"statistics": statistics}
        del content["claims"]
        if self.claims:
            content["claims"] = [[asdict(claim) for claim in own] for own in self.claims]
        return content

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Self:
        claims = [tuple(map(JudgedClaim.from_dict, own)) for own in content.get("claims", ())]
        return cls(
            tuple(content["ids"]),
            tuple(content["captions"]),
            content["totals"],
            {metric: np.array(rows, float) for metric, rows in content["statistics"].items()},
            None if content["entailed"] is None else tuple(content["entailed"]),
            tuple(claims) or None,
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
    systems = (system for split in splits for system in split.systems.values())
    present = {metric for system in systems for metric in system.ensemble.totals}
    return (*METRICS, *(metric for metric in OPTIONAL_METRICS if metric in present))
