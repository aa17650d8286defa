"""Stand-ins for pycocoevalcap's install folder and for Java."""

import gzip
import shutil

from vidcap.metrics.java import install_folder


def small_install(folder):
    """The real jars, read-only, with one paraphrase in place of the table that is slow to load."""
    for jar in ("tokenizer/stanford-corenlp-3.4.1.jar", "meteor/meteor-1.5.jar"):
        (folder / jar).parent.mkdir(parents=True)
        shutil.copy(install_folder() / jar, folder / jar)
    table = folder / "meteor" / "data" / "paraphrase-en.gz"
    table.parent.mkdir()
    table.write_bytes(gzip.compress(b"0.5\na woman\nthe chef\n"))
    for path in folder.rglob("*"):
        path.chmod(0o555)
    return folder


def replace_java(monkeypatch, folder, script=None):
    """Leave on the PATH no Java, or only one that runs this shell script."""
    monkeypatch.setenv("PATH", str(folder))
    if script is not None:
        (folder / "java").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "java").chmod(0o755)
