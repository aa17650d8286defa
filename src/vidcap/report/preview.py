"""Results as plain text, for a terminal."""

from collections.abc import Mapping
from pathlib import Path

from vidcap.corpus.clips import load_clips
from vidcap.files.formats import read_tsv
from vidcap.metrics.captions import load_captions
from vidcap.text.lines import one_line

_TEXT_COLUMNS = {"system", "split", "seed", "metric", "versus", "criterion", "rater"}


def print_preview(table: Path, clips: Path, captions: Mapping[str, Path], count: int = 3) -> None:
    print(format_table(table), format_captions(clips, captions, count), sep="\n\n")


def format_table(table: Path, split: str | None = None) -> str:
    """A TSV with its columns aligned: text to the left, and numbers to the right.

    If it has rows of `split`, only those are shown.
    """
    rows = read_tsv(table)
    rows = [row for row in rows if split and row["split"] == split] or rows
    if not rows:
        return f"{table} is empty: no split has videos with reference captions."
    columns = []
    for name in rows[0]:
        texts = [name, *(one_line(row[name]) for row in rows)]
        align = str.ljust if name in _TEXT_COLUMNS else str.rjust
        columns.append([align(text, max(map(len, texts))) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def format_captions(clips: Path, captions: Mapping[str, Path], count: int = 3) -> str:
    """Each system's caption beneath a reference, for `count` clips spread over the split."""
    systems = {name: load_captions(path) for name, path in captions.items()}
    captioned = [c for c in load_clips(clips) if any(c.id in own for own in systems.values())]
    width, count = max(map(len, ["reference", *systems])), min(count, len(captioned))
    blocks = []
    for clip in (captioned[index * len(captioned) // count] for index in range(count)):
        rows = [("reference", caption) for caption in clip.captions[:1]]
        rows += [(name, own[clip.id]) for name, own in systems.items() if clip.id in own]
        lines = [clip.id, *(f"  {name:{width}}  {caption}" for name, caption in rows)]
        blocks.append("\n".join(map(one_line, lines)))
    return "\n\n".join(blocks)
