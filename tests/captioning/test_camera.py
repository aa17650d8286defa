import json

import pytest

import vidcap
from tests.bundle.parts import simple_bundle
from tests.captioning.test_summary import Scripted
from tests.cli.test_caption import run
from tests.features.plugins import plugin
from tests.video.synthetic import slide, textured, write_frames
from vidcap.captioning.camera import ending_with
from vidcap.captioning.captioner import VideoCaptioner
from vidcap.captioning.cut import Video
from vidcap.captioning.describer import Clip
from vidcap.captioning.pipeline import Task
from vidcap.captioning.records import Request
from vidcap.captioning.trained import Trained
from vidcap.errors import VidcapError
from vidcap.video.packets import Track

RIGHT = slide(textured(0), 4, 0)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return simple_bundle(tmp_path_factory.mktemp("system"), plugin("Numbers"), 2)


@pytest.fixture
def clips(tmp_path):
    write_frames(tmp_path / "clips/left.mp4", RIGHT[::-1], 6)
    return write_frames(tmp_path / "clips/right.mp4", RIGHT, 6).parent


def test_records_sidecars_and_python_agree(bundle, clips, tmp_path):
    file = tmp_path / "out.jsonl"
    for _ in ("first", "resumed"):
        assert not run(bundle, clips, "--camera", "--jsonl", file, "--sidecars", clips).exit_code
        left, right = map(json.loads, file.read_text().splitlines())
        assert (left["camera"], right["camera"]) == ("pan left", "pan right")
        assert left["caption"].endswith(" The camera pans left.")
        assert (clips / "left.txt").read_text() == f"{left['caption']}\n"
    captioner = vidcap.load(bundle, "cpu", trust_code=True, camera=True)
    found = captioner.describe(clips / "left.mp4")
    assert (found.camera, found.caption) == ("pan left", left["caption"])
    assert captioner.describe(RIGHT).camera == "pan right"


def test_records_made_without_it_are_neither_lost_nor_taken_as_done(bundle, clips, tmp_path):
    run(bundle, clips, "--jsonl", file := tmp_path / "out.jsonl")
    before = file.read_text()
    assert before.count("\n") == 2 and "camera" not in json.loads(before.splitlines()[0])
    with pytest.raises(VidcapError, match="other settings"):
        run(bundle, clips, "--jsonl", file, "--camera")
    assert file.read_text() == before
    run(bundle, clips, "--jsonl", file, "--camera", "--overwrite")
    assert file.read_text().count('"camera": "pan') == 2
    assert (tmp_path / ".out.jsonl.replaced").read_text() == before


def stream(path, length, **options):
    captioner = VideoCaptioner(Scripted("A wall.", length=length), Request(camera=True))
    return list(captioner.stream(path, **options))


def test_shots_that_differ_only_in_movement_stay_apart(tmp_path):
    path = write_frames(tmp_path / "a.mp4", RIGHT + slide(textured(1), 0, 0), 6)
    assert [(each["end"], each["caption"]) for each in stream(path, 6, shots=True)] == [
        (3, "A wall. The camera pans right."),
        (6, "A wall. The camera is static."),
    ]


def test_one_decoding_serves_shots_frames_the_camera_and_thumbnails(bundle, tmp_path, monkeypatch):
    frames = RIGHT + slide(textured(1), 0, 0) + slide(textured(2), 4, 0)[::-1]
    path, decoded = write_frames(tmp_path / "a.mp4", frames, 6), []

    def counted(self, packet, decode=Track.decode):
        decoded.extend(found := decode(self, packet))
        return found

    monkeypatch.setattr(Track, "decode", counted)
    task = Task(Trained(bundle, trust_code=True), Request(shots=True, camera=True), "cpu")
    records = list(task.run_unedited([Video(Clip(path))]))
    assert [each["camera"] for each in records] == ["pan right", "static", "pan left"]
    assert len({each["thumbnail"] for each in records}) == 3
    assert len(frames) <= len(decoded) <= len(frames) + 2  # Opening a file decodes one.


def test_a_broken_video_gets_one_error(tmp_path):
    (path := tmp_path / "a.mp4").write_text("not a video")
    (record,) = stream(path, 6, every=2)
    assert "not a video" in record["error"] and record["last"]


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("a man is cooking", "a man is cooking."),
        ("A kitchen. The camera slowly pans to the right. It is dark.", "A kitchen. It is dark."),
        ("The camera slowly pans to the right.", ""),
        ("The camera pans right, revealing a kitchen.", "The video shows a kitchen."),
        ("The camera follows a dog.", "The video shows a dog."),
        ("As the camera zooms in, a dog barks.", "A dog barks."),
        ("A dog barks, and the camera remains still.", "A dog barks."),
        ("A dog barks while the camera is moving left.", "A dog barks."),
        ("A man facing the camera moves his hands.", "A man facing the camera moves his hands."),
        ("The camera pans to a man cooking pasta.", "The video shows a man cooking pasta."),
        ("The camera zooms into a red car.", "The video shows a red car."),
        ("The camera moves slowly through a forest.", "The video shows a forest."),
        (
            "The camera pans over a family, showing a dog.",
            "The video shows a family, showing a dog.",
        ),
        ("The camera pans to the right hand of a man.", "The video shows the right hand of a man."),
        ("The camera is static as a man cooks.", "A man cooks."),
        ("The camera pans from left to right and zooms in.", ""),
        ("As the camera pans over a farm, a dog barks.", "As the video shows a farm, a dog barks."),
        ("A dog barks and the camera tilts up to a cat.", "A dog barks and the video shows a cat."),
        ("The camera pans from a dog to a cat.", "The camera pans from a dog to a cat."),
        ("The camera lies on a table.", "The camera lies on a table."),
    ],
)
def test_a_model_s_claims_about_the_camera_give_way(said, kept):
    assert ending_with("pan left", said) == f"{kept} The camera pans left.".strip()


def test_captions_that_get_no_sentence():
    assert ending_with("unclear", "A dog barks. The camera pans.") == "A dog barks."
    assert ending_with("static", '{"subject": "dog"}') == '{"subject": "dog"}'
    assert ending_with(None, "The camera pans.") == "The camera pans."
    assert ending_with("unclear", "The camera pans.") == "The camera's movement is unclear."
