"""Store one split's clips and captions."""

import logging
from pathlib import Path

from vidcap.project.script import script
from vidcap.corpus.clips import Clip, save_clips


@script
def main(split: str, clips: list[Clip], warnings: list[str], corpus: Path) -> None:
    if split == "val":  # Every table needs this split, so they show once.
        for warning in warnings:
            logging.warning("Warning: %s", warning)
    save_clips(corpus, clips)
