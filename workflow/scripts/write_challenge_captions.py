"""Write captions in the VATEX challenge's form."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.metrics.captions import write_challenge_json


@script
def main(captions: Path, challenge: Path) -> None:
    write_challenge_json(captions, challenge)
