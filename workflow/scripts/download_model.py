"""Download a model from the hub, and note which commit it is."""

from pathlib import Path

from vidcap.project.script import script
from vidcap.files.formats import write_json
from vidcap.files.hub import snapshot


@script
def main(repository: str, revision: str, pin: Path) -> None:
    write_json(pin, {"repository": repository, "revision": snapshot(repository, revision).revision})
