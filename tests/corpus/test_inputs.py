"""Invented files in the layouts of public datasets and tools, each with its right reading."""

import json
from collections import Counter
from pathlib import Path

import pytest

from vidcap.corpus.names import without_extension
from vidcap.corpus.predictions import read_predictions
from vidcap.corpus.read import read_corpus
from vidcap.errors import VidcapError

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "expected.json").read_text(encoding="utf-8"))
REFUSED = ("clip4clip-folder", "predictions-dense-own-segments")
# Warnings that come with a right reading.
NOTICES = {"cp1252-curly-quotes": "Windows-1252"}


def cases(kind):
    return [name for name, case in CASES.items() if case["kind"] == kind and name not in REFUSED]


def holds(message, name, wanted):
    message = message.replace(str(INPUTS / name), "").lower()
    return all(any(each in message for each in item.lower().split("|")) for item in wanted)


def read(name, key):
    return read_corpus([INPUTS / name / file for file in CASES[name][key]])


def assert_warnings(name, warnings):
    warnings = [each for each in warnings if "set aside" not in each]  # For want of a val split.
    wanted = CASES[name]["right"].get("warning_names", [NOTICES[name]] if name in NOTICES else [])
    assert len(warnings) == bool(wanted), warnings
    assert all(holds(warning, name, wanted) for warning in warnings)


@pytest.mark.parametrize("name", cases("annotations"))
def test_annotations(name):
    corpus, right = read(name, "files"), CASES[name]["right"]
    clips, example = corpus.clips, right["example"]
    assert len({clip.video for clip in clips}) == right["videos"]
    assert len(clips) == right["clips"]
    assert sum(len(clip.captions) for clip in clips) == right["captions"]
    assert "splits" not in right or Counter(clip.split for clip in clips) == right["splits"]
    assert any(
        without_extension(clip.video).endswith(example["video"])
        and (clip.start, clip.end) == (example["start"], example["end"])
        and example["caption"] in clip.captions
        for clip in clips
    )
    assert_warnings(name, corpus.warnings)


@pytest.mark.parametrize("name", cases("predictions"))
def test_predictions(name, caplog):
    corpus, right = read(name, "references"), CASES[name]["right"]
    captions = read_predictions(INPUTS / name / CASES[name]["files"][0], corpus)
    assert len(captions) == right["clips"]
    if example := right.get("example"):
        assert captions[example["id"]] == example["caption"]
    assert_warnings(name, [*corpus.warnings, *caplog.messages])


@pytest.mark.parametrize("name", REFUSED)
def test_refusals(name):
    case = CASES[name]
    with pytest.raises(VidcapError) as refusal:
        corpus = read(name, "references" if "references" in case else "files")
        read_predictions(INPUTS / name / case["files"][0], corpus)
    assert case["ambiguous"]
    assert holds(str(refusal.value), name, case["message_names"])
