"""Captions in the form that the VATEX challenge's server takes."""

from pathlib import Path

from vidcap.files.formats import write_json
from vidcap.metrics.captions import load_captions


def write_challenge_json(captions: Path, output: Path) -> None:
    """Turn a COCO results file into `{videoID: caption}`."""
    write_json(output, load_captions(captions), indent=1)
