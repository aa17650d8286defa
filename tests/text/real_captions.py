"""The real captions of the three public datasets, and what pycocoevalcap makes of captions."""

import csv
import json
import shutil
import zipfile

import pytest
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

needs_java = pytest.mark.skipif(shutil.which("java") is None, reason="needs Java")


def msrvtt(data):
    for path in sorted((data / "msrvtt").glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".json") and not name.startswith("__MACOSX"):
                    yield from (
                        row["caption"] for row in json.loads(archive.read(name))["sentences"]
                    )


def msvd(data):
    for path in sorted((data / "msvd").glob("sents_*")):
        yield from (line.split("\t")[1] for line in path.read_text("utf-8").splitlines())


def msvd_raw(data):
    with (data / "msvd" / "video_corpus_val.csv").open(encoding="utf-8", newline="") as handle:
        yield from (row["Description"] for row in csv.DictReader(handle))


def vatex(data):
    for record in json.loads((data / "vatex" / "validation_1500.json").read_bytes()):
        yield from record["enCap"]


def coco_tokenize(captions):
    """By pycocoevalcap's own wrapper, which is safe once line breaks are spaces."""
    rows = [{"caption": " ".join(caption.split())} for caption in captions]
    return PTBTokenizer().tokenize({0: rows})[0]
