"""Run all the benchmarks, or those named, and write results/benchmarks.tsv."""

import sys
from importlib import import_module
from pathlib import Path

import torch

from benchmarks.measure import Row, seconds
from vidcap.files.formats import read_tsv, write_tsv

BENCHMARKS = (
    "cider",
    "xe",
    "beam",
    "vlm",
    "caption",
    "feeding",
    "frames",
    "served",
    "precision",
    "entailment",
    "score",
    "claims",
    "extract",
    "shots",
    "mining",
    "consensus",
    "scale",
)
COLUMNS = ("name", "ours", "baseline", "unit", "ratio", "share_of_matrix_rate", "note")
OUTPUT = Path("results/benchmarks.tsv")


def matrix_rate(size: int = 2048) -> float:
    """Floating-point operations a second in a large float32 product: this machine's ceiling."""
    matrix = torch.randn(size, size)
    return 2 * size**3 / seconds(lambda: matrix @ matrix, repeats=5)


def cells(row: Row, ceiling: float) -> dict[str, str]:
    share = "NA" if row.flops is None else f"{row.flops / ceiling:.2f}"
    ours, baseline, ratio = (f"{value:.4g}" for value in (row.ours, row.baseline, row.ratio))
    return dict(
        zip(COLUMNS, (row.name, ours, baseline, row.unit, ratio, share, row.note), strict=True)
    )


def main(names: list[str]) -> None:
    known = (*BENCHMARKS, "gpu")  # That one runs only if it is named.
    if unknown := set(names).difference(known):
        sys.exit(f"There is no benchmark {min(unknown)}. Use: {', '.join(known)}.")
    ceiling = matrix_rate()
    print(f"Matrix products: {ceiling / 1e9:.0f} GFLOP/s on {torch.get_num_threads()} threads")
    rows = {row["name"]: row for row in read_tsv(OUTPUT)} if names and OUTPUT.exists() else {}
    for name in names or BENCHMARKS:
        for row in import_module(f"benchmarks.{name}").run():
            rows[row.name] = cells(row, ceiling)
            print(*rows[row.name].values(), sep="\t", flush=True)
        write_tsv(OUTPUT, COLUMNS, rows.values())


if __name__ == "__main__":
    main(sys.argv[1:])
