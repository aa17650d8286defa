"""One caption of a long video, and a paragraph, from a describer that follows a script."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import vidcap
from tests.bundle.parts import calibrated_bundle
from tests.cli.test_caption import run
from tests.features.plugins import plugin
from tests.video.synthetic import write_video
from vidcap.captioning.captioner import VideoCaptioner
from vidcap.captioning.cut import Video, cut
from vidcap.captioning.describer import Clip, Describer
from vidcap.captioning.records import Request
from vidcap.captioning.summary import IN_A_SENTENCE, in_parts, joined
from vidcap.systems.system import Description
from vidcap.video.source import BadVideoError

COOK, COOKS = "A man is cooking pasta.", "A man is cooking pasta in a kitchen."
DOG, PARIS = "A dog runs on a beach.", "Paris is seen at night."


class Scripted(Describer):
    """Says its lines in turn, each for an equal share of the video."""

    def __init__(self, *lines, length=120):
        self.lines, self._length, self.spans = lines, length, []

    def length(self, clip):
        return min(self._length, clip.end or self._length)

    def describe(self, clips):
        self.spans += [(clip.start, clip.end) for clip in clips]
        return [self.line(clip) for clip in clips]

    def line(self, clip):
        line = self.lines[int((clip.start or 0) * len(self.lines) / self._length + 1e-9)]
        if line is None:
            return BadVideoError(clip.video, "it breaks here")
        doubt = None if line else "the picture is blank"
        return Description(None, None, [(line, 0)], [], 1 / (1 + len(line)), doubt)


def record(describer, summary=False, **options):
    return list(VideoCaptioner(describer, Request(summary=summary)).stream(__file__, **options))


def test_a_long_video_gets_one_caption_of_all_its_parts_in_order():
    (found,) = record(describer := Scripted(DOG, COOK, COOKS, COOK, COOK, "", COOK, PARIS))
    assert describer.spans == [(15 * n, 15 * n + 15) for n in range(8)]
    assert found["caption"] == (
        "A dog runs on a beach, then a man is cooking pasta, then Paris is seen at night."
    )
    assert (found["start"], found["end"], found["last"]) == (0, 120, True)
    assert found["note"] == "made from the captions of 8 parts"
    assert found["confidence"] == round(1 / (1 + len(COOK)), 3) and "doubt" not in found


def test_a_short_video_is_described_at_once():
    (found,) = record(describer := Scripted(DOG, COOK, length=60))
    assert describer.spans == [(None, None)] and found["caption"] == DOG and "note" not in found


def test_an_hour_gives_what_takes_the_most_time():
    lines = [f"Thing{n} glows{n}." for n in range(200)] + [COOK] * 30 + [DOG] * 10
    (found,) = record(Scripted(*lines, length=3600))
    assert found["caption"].count(", then ") == IN_A_SENTENCE - 1
    assert found["caption"].endswith("then a man is cooking pasta, then a dog runs on a beach.")


def test_long_intervals_are_covered_and_an_error_ends_the_video():
    first, second = record(Scripted(DOG, COOK, PARIS, None, DOG, DOG, length=360), every=120)
    assert first["caption"] == "A dog runs on a beach, then a man is cooking pasta."
    assert (first["last"], second["last"], second["start"]) == (False, True, 120)
    assert "it breaks here" in second["error"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (['{"a": "dog"}', '{"a": "cat"}', '{"a": "cat"}', '{"a": "cat"}'], '{"a": "cat"}'),
        (["- dog\n- ball", "- cat\n- box"], "- dog\n- ball\n\n- cat\n- box"),
        (["一只狗。", "两辆车。"], "一只狗。 两辆车。"),
        (["", ""], None),
    ],
)
def test_answers_that_are_no_plain_sentences_keep_their_form(lines, expected):
    assert record(Scripted(*lines))[0]["caption"] == expected


def test_a_summary_follows_the_timeline_and_quotes_its_speech():
    describer, request = (
        Scripted(COOK, COOKS, DOG, "two birds fly", length=32),
        Request(summary=True),
    )
    speech = ["Boil the water first.", "", "Fetch, Rex", ""]
    whole = cut([Video(Clip(Path(__file__)))], describer, None, False, False)
    parts = [
        replace(
            part, clip=replace(part.clip, text={"speech": said}), found=describer.line(part.clip)
        )
        for part, said in zip(in_parts(whole, describer, request), speech, strict=True)
    ]
    (piece,) = joined(parts, describer, request)
    assert piece.found.caption == (
        'A man is cooking pasta. Someone says, "Boil the water first." Later, a dog runs on a '
        'beach. Someone says, "Fetch, Rex." Then two birds fly.'
    )
    assert piece.clip.text == {"speech": "Boil the water first. Fetch, Rex"}


def test_a_bundle_gives_its_most_typical_parts_caption_and_says_so(tmp_path, caplog):
    describer = Scripted(DOG, COOK, COOKS, COOK)
    describer.summarises = False
    (found,) = record(describer)
    assert (found["caption"], found["note"]) == (COOK, "of the most typical of 8 parts, 30 to 45 s")

    bundle = calibrated_bundle(tmp_path, plugin("Numbers", frames=2, sampling="even"), 2)
    video = write_video(tmp_path / "a.mp4", count=90, rate=1)
    (found,) = json.loads(run(bundle, video, "--json").stdout)
    assert "most typical of 6 parts" in found["note"] and f"{video}: the caption is" in caplog.text
    parts = json.loads(run(bundle, video, "--json", "--every", 15).stdout)
    assert found["caption"] in [part["caption"] for part in parts]
    (summary,) = json.loads(run(bundle, video, "--json", "--style", "summary").stdout)
    assert summary["note"] == "made from the captions of 12 parts"
    assert vidcap.load(bundle, "cpu", True, style="summary").caption(video) == summary["caption"]
