"""Store one split's clips and captions."""

import logging
from dataclasses import replace
from pathlib import Path

from vidcap.project.script import script
from vidcap.corpus.clips import Clip, save_clips
from vidcap.metrics.captions import load_captions


@script
def main(clips: list[Clip], taught: Path | None, warnings: list[str], corpus: Path) -> None:
    for warning in warnings:
        logging.warning("Warning: %s", warning)
    said = load_captions(taught) if taught else {}  # Empty, if it is blank or unsupported.
    save_clips(corpus, [replace(c, captions=(said[c.id],)) if said.get(c.id) else c for c in clips])
