"""Render a synthetic dataset's clips."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.corpus.demo import render_demo


@script
def main(clips: int, captions: Path) -> None:
    render_demo(captions.parent, clips)
