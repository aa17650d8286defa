"""The report: one page that holds a dataset's results, and needs no other file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vidcap.report.curves import stages
from vidcap.report.data import DataReport
from vidcap.report.gallery import GalleryInputs, gallery
from vidcap.report.page import write_page
from vidcap.report.standings import standings
from vidcap.report.tables import incompleteness, load_scored

# Steps of the golden angle keep neighbours apart on the colour wheel, however many there are.
_FIRST_HUE, _HUE_STEP = 255, 137.5


@dataclass(frozen=True)
class ReportInputs:
    """A section is left out if its inputs are."""

    dataset: str
    scores: Mapping[str, Path]  # By split.
    data: Path | None = None  # The data report's JSON.
    histories: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)  # By system and seed.
    gallery: GalleryInputs | None = None


def write_report(inputs: ReportInputs, output: Path) -> None:
    scored = load_scored(inputs.scores)
    scores = {split: scored[split] for split in sorted(scored, key=lambda split: split != "test")}
    shown = inputs.gallery
    systems = [name for split in scores.values() for name in split.systems]
    systems += [*(shown.captions if shown else ()), *inputs.histories]
    hues = {
        name: (_FIRST_HUE + _HUE_STEP * n) % 360 for n, name in enumerate(dict.fromkeys(systems))
    }
    write_page(
        "report.html",
        output,
        dataset=inputs.dataset,
        scores=scores,
        hues=hues,
        warnings=[gap for split in scores if (gap := incompleteness(split, scores[split]))],
        standings={split: standings(scores[split]) for split in scores},
        curves=stages(inputs.histories),
        data_report=inputs.data and DataReport.load(inputs.data),
        data=gallery(shown, scores.get(shown.split), hues) if shown else {"videos": []},
    )
