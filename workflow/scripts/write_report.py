"""Write a dataset's report as one page."""

from pathlib import Path

from vidcap.project.script import BySplit, script
from vidcap.report.gallery import GalleryInputs
from vidcap.report.html import ReportInputs, write_report
from vidcap.video.source import Source


@script
def main(
    dataset: str,
    scores: BySplit,
    data: Path,
    histories: dict[str, dict[str, Path]],
    outside: list[str] | None,
    split: str,
    rows: list[str],
    clips: Path,
    captions: list[Path],
    details: list[Path],
    entities: Path | None,
    sources: list[Source],
    page: Path,
) -> None:
    gallery = GalleryInputs(
        split=split,
        clips=clips,
        captions=dict(zip(rows, captions, strict=True)),
        details=dict(zip(rows, details, strict=True)),
        entities=entities,
        videos={source.id: source for source in sources},
    )
    write_report(ReportInputs(dataset, scores, data, histories, gallery, outside or ()), page)
