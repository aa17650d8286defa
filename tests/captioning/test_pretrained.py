"""`pretrained`, with tiny random models in place of the published ones."""

import json
from pathlib import Path

import pytest

import vidcap
from tests.bundle.parts import save_array, simple_bundle
from tests.cli.test_caption import run
from tests.metrics.tiny_siglip import save_tiny_siglip
from tests.models.tiny_vlm import SIZE, save_tiny_vlm
from tests.video.synthetic import scene, write_frames
from vidcap.captioning import pretrained
from vidcap.captioning.names import named
from vidcap.errors import VidcapError
from vidcap.models.vlm_text import Chat


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return save_tiny_vlm(folder / "vlm")["model"], str(save_tiny_siglip(folder / "siglip"))


@pytest.fixture(autouse=True)
def tiny(models, tmp_path, monkeypatch):
    for name, value in zip(("MODEL", "GROUNDING", "SIZE"), (*models, SIZE), strict=True):
        monkeypatch.setattr(pretrained, name, value)
    monkeypatch.chdir(tmp_path)
    write_frames(Path("clips/a.mp4"), scene(0, 20))
    write_frames(Path("clips/black.mp4"), [0 * frame for frame in scene(0, 20)])


def test_a_folder_is_captioned_with_no_training(models):
    first = run("pretrained", "clips", "--jsonl", "out.jsonl")
    assert first.exit_code == 0 and "calibrated on" in first.stderr
    real, black = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert real["caption"].endswith((".", '."', "!", "?"))
    assert 0 < black["confidence"] + 0.001 < real["confidence"] < 1
    assert black["doubt"] == "the picture is blank"
    assert (
        "done before: 2" in run(f"pretrained:{models[0]}", "clips", "--jsonl", "out.jsonl").stderr
    )
    for options in (["--style", "detailed"], ["--prompt", "What is it?"]):
        with pytest.raises(VidcapError, match="other settings"):
            run("pretrained", "clips", "--jsonl", "out.jsonl", *options)


def test_the_prompt_reaches_the_model(monkeypatch):
    asked, prompt = [], Chat._prompt
    monkeypatch.setattr(Chat, "_prompt", lambda *given: asked.append(given[1:]) or prompt(*given))
    vidcap.load("pretrained", "cpu", prompt="What colour?", style="short").caption("clips/a.mp4")
    assert asked[-1] == (pretrained.STYLES["short"].frames, "What colour?")


def test_a_bundle_named_pretrained_goes_first_and_another_folder_does_not(tmp_path):
    Path("pretrained").mkdir()
    assert isinstance(named("pretrained"), pretrained.Pretrained)
    simple_bundle(tmp_path).replace("pretrained")
    assert (
        vidcap.load("pretrained", "cpu").describe(save_array(tmp_path / "a.npy")).confidence is None
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pretrained:"], "names no model"),
        (["pretrained:./gone"], "./gone is not a folder"),
        (["pretrained", "--style", "detaild"], 'Did you mean "detailed"'),
        (["pretrained", "--prompt", " "], "prompt is empty"),
        (["pretrained", "--min-confidence", "50"], "Give 0 to 1"),
        (["pretrained", "-n", "2"], "Add --beam 2"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(VidcapError, match=message):
        run(*arguments, "clips")
