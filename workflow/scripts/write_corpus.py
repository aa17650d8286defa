"""Store one split's clips and captions."""

import logging
from pathlib import Path

from vidcap.project.script import script
from vidcap.corpus.clips import Clip, save_clips


@script
def main(clips: list[Clip], warnings: list[str], corpus: Path) -> None:
    for warning in warnings:
        logging.warning("Warning: %s", warning)
    save_clips(corpus, clips)
