"""Download stanza's English models."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.entities.mining import download_stanza


@script
def main(models: Path) -> None:
    download_stanza(models)
