"""The results table as Markdown and as LaTeX, with published rows where the dataset has any."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vidcap.files.atomic import write_text
from vidcap.metrics.scores import SplitScores, metrics_of
from vidcap.report.escape import latex, markdown
from vidcap.report.published import PUBLISHED, Published
from vidcap.report.tables import best_systems, decimals, incompleteness, load_scored


class _Cell(NamedTuple):
    text: str
    bold: bool = False


_Block = list[list[_Cell]]


class Table(NamedTuple):
    header: list[str]
    blocks: list[_Block]  # For each split our rows, then the paper's.
    notes: list[str]  # They go beneath.


def write_markdown(
    scores: Mapping[str, Path], dataset: str, output: Path, warnings: Sequence[str] = ()
) -> None:
    header, blocks, notes = _table(scores, dataset)
    rows = [header, [":--", ":--", *["--:"] * (len(header) - 2)]]
    for block in blocks:
        rows += [[f"**{text}**" if bold else markdown(text) for text, bold in row] for row in block]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    write_text(output, "\n\n".join([table, *map(markdown, [*notes, *warnings])]) + "\n")


def write_latex(
    scores: Mapping[str, Path], dataset: str, output: Path, warnings: Sequence[str] = ()
) -> None:
    r"""A `table` to \input into a document that loads booktabs."""
    header, blocks, notes = _table(scores, dataset)
    lines = [
        r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit.",
        r"\begin{table}",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        r"\sbox2{%",
        rf"\begin{{tabular}}{{ll{'r' * (len(header) - 2)}}}",
        r"\toprule",
        " & ".join(header) + r" \\",
    ]
    for block in blocks:
        lines.append(r"\midrule")
        for row in block:
            texts = (rf"\textbf{{{text}}}" if bold else latex(text) for text, bold in row)
            lines.append(" & ".join(texts) + r" \\")
    caption = rf"\caption{{{latex(' '.join([*notes, *warnings]))}}}"
    lines += [
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdefined\resizebox\ifdim\wd2>\linewidth",
        r"\sbox2{\resizebox{\linewidth}{!}{\usebox2}}\fi\fi",
        r"\usebox2",
        caption,
        r"\end{table}",
    ]
    write_text(output, "\n".join(lines) + "\n")


def _table(scores: Mapping[str, Path], dataset: str) -> Table:
    splits, paper = load_scored(scores), PUBLISHED.get(dataset)
    published = [row for row in paper.rows if row.split in scores] if paper else []
    blocks, metrics = [], metrics_of(splits.values())
    notes = [f"Scores on {dataset}, x100. The best of our rows in each split is bold."]
    for split in scores:
        if split in splits:
            blocks.append(_our_rows(split, splits[split]))
            notes += filter(None, [incompleteness(split, splits[split])])
        if theirs := [_published_row(row, metrics) for row in published if row.split == split]:
            blocks.append(theirs)
    if paper and published:
        notes.append(paper.note)
    return Table(["System", "Split", "Models", "Videos", *metrics], blocks, notes)


def _our_rows(split: str, scored: SplitScores) -> _Block:
    best = best_systems(scored) if len(scored.systems) > 1 else {}
    rows = []
    for name, system in scored.systems.items():
        labels = (name, split, str(system.models), str(system.ensemble.videos))
        values = [
            _Cell(decimals(system.ensemble.totals[metric]) or "", name in best.get(metric, ()))
            for metric in scored.metrics
        ]
        rows.append([*map(_Cell, labels), *values])
    return rows


def _published_row(row: Published, metrics: Sequence[str]) -> list[_Cell]:
    values = (decimals(row.totals.get(metric), 1) or "" for metric in metrics)
    return [_Cell(text) for text in (f"{row.name} (published)", row.split, "", "", *values)]
