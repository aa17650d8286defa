"""`pretrained`, with tiny random models in place of the published ones."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import vidcap
from tests.bundle.parts import save_array, simple_bundle
from tests.captioning.test_speech import Pitches
from tests.cli.test_caption import run
from tests.metrics.tiny_siglip import save_tiny_siglip
from tests.models.tiny_vlm import SIZE, gemma3, qwen3_vl, save_tiny_vlm
from tests.video.synthetic import scene, write_frames
from vidcap.captioning import pretrained
from vidcap.captioning.names import named
from vidcap.captioning.records import supported_text
from vidcap.captioning.speech import Speech
from vidcap.errors import VidcapError
from vidcap.models.vlm import UntunedVlm, _TreeDecoder
from vidcap.models.vlm_text import Chat
from vidcap.text.lines import one_line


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
    assert real["confidence"] == real["sentences"][0]["confidence"] > 0
    assert (black["caption"], black["withheld"]) == (None, "the picture is blank")
    assert (
        "done before: 2" in run(f"pretrained:{models[0]}", "clips", "--jsonl", "out.jsonl").stderr
    )
    for options in (["--style", "detailed"], ["--prompt", "What is it?"]):
        with pytest.raises(VidcapError, match="other settings"):
            run("pretrained", "clips", "--jsonl", "out.jsonl", *options)


@pytest.mark.parametrize("style", ["short", "detailed"])
def test_plain_lines_have_the_records_captions_and_load_only_what_changes_them(style):
    asked = "pretrained", "clips/a.mp4", "--style", style
    (record,) = json.loads(run(*asked, "--json").stdout)
    assert run(*asked).stdout == f"clips/a.mp4\t{one_line(record['caption'])}\n"
    bare = pretrained.Pretrained.of(style=style).load("cpu", bare=True)
    assert ("siglip" in bare.sets) == (style == "detailed")


def test_a_clip_is_blank_by_the_frames_that_the_model_sees_whatever_the_output():
    frames = [frame * (n % 30 > 19 or n % 30 < 11) for n, frame in enumerate(scene(0, 60))]
    write_frames(Path("gaps.mp4"), frames)
    (record,) = json.loads(run("pretrained", "gaps.mp4", "--json").stdout)
    assert record["withheld"] == "the picture is blank"
    assert record["withheld"] in run("pretrained", "gaps.mp4").stderr


def test_the_prompt_reaches_the_model(monkeypatch):
    asked, prompt = [], Chat._prompt
    monkeypatch.setattr(Chat, "_prompt", lambda *given: asked.append(given[1:3]) or prompt(*given))
    vidcap.load("pretrained", "cpu", prompt="What colour?", style="short").caption("clips/a.mp4")
    assert asked[-1] == (pretrained.STYLES["short"].frames, "What colour?")
    assert run(
        "pretrained", "clips/a.mp4", "--prompt", "<video> <image>?", "--style", "short"
    ).stdout


def test_the_frames_and_a_prefix(monkeypatch):
    asked, prompt = [], Chat._prompt
    monkeypatch.setattr(Chat, "_prompt", lambda *given: asked.append(given[1]) or prompt(*given))
    caption = vidcap.load("pretrained", "cpu", frames=3, prefix="ohwx,").caption("clips/a.mp4")
    assert asked[-1] == 3
    plain = json.loads(run("pretrained", "clips/a.mp4", "--frames", 3, "--json").stdout)[0][
        "caption"
    ]
    assert caption == f"ohwx, {plain}"
    run("pretrained", "clips", "--frames", 3, "--prefix", "ohwx, ", "--sidecars", "texts")
    assert [file.read_text() for file in Path("texts").glob("*.txt")] == [f"{caption}\n"]


ANSWERS = ["iPhone on a desk", "一只猫。", '[\n  {"seen": "a cat"},\n  {"seen": "a cat"}\n]']


@pytest.mark.parametrize("answer", ANSWERS)
def test_the_answer_to_a_users_prompt_is_kept_as_written(monkeypatch, answer):
    monkeypatch.setattr(Chat, "verbatim", lambda *given: answer)
    run("pretrained", "clips/a.mp4", "--prompt", "What?", "--sidecars", ".", "--jsonl", "out.jsonl")
    assert Path("a.txt").read_text() == json.loads(Path("out.jsonl").read_text())["caption"] + "\n"
    assert Path("a.txt").read_text() == f"{answer}\n"


def test_an_answer_may_repeat_itself_and_says_if_it_is_cut_off(monkeypatch):
    def stuck(decoder, token, advance=_TreeDecoder.advance):
        logits = advance(decoder, token)
        logits[:, decoder.tokenizer.encode("a")[-1]] = 1e4
        return logits

    monkeypatch.setattr(_TreeDecoder, "advance", stuck)
    found = vidcap.load("pretrained", "cpu", prompt="What?").describe("clips/a.mp4")
    assert found.caption.replace(" ", "") == "a" * 256 and "cut off at 256" in found.doubt


@pytest.mark.parametrize(
    "options", [["--style", "detailed", "--frames", 3], ["--prompt", "What?"], ["--frames", 1], []]
)
def test_there_is_no_confidence_but_where_it_was_calibrated(models, options):
    model = "pretrained" if options else f"pretrained:{shutil.copytree(models[0], './other')}"
    result = run(model, "clips/a.mp4", "--json", *options)
    assert json.loads(result.stdout)[0]["confidence"] is None and "calibrated" not in result.stderr
    with pytest.raises(VidcapError, match=r"has no calibration.*Or get one"):
        run(model, "clips/a.mp4", "--min-confidence", 0.5, *options)


@pytest.mark.parametrize(
    ("answers", "caption"),
    [([50, -50, 60], "A dog runs. It stops."), ([-9, -2, -50], "It flies.")],
)
def test_a_detailed_caption_leaves_out_the_sentences_that_fail(monkeypatch, answers, caption):
    asked, told = [], ["A dog runs.", "It flies.", "It stops."]
    monkeypatch.setattr(Chat, "decode", lambda *_: " ".join(told))
    monkeypatch.setattr(
        UntunedVlm, "affirms", lambda *given: asked.extend(*given[2]) or torch.tensor(answers)
    )
    (record,) = json.loads(run("pretrained", "clips/a.mp4", "--style", "detailed", "--json").stdout)
    assert record["caption"] == caption
    assert all(text in question for text, question in zip(told, asked, strict=True))
    assert [(each["text"], each["supported"]) for each in record["sentences"]] == [
        (text, answer > 0) for text, answer in zip(told, answers, strict=True)
    ]
    kept = [each["confidence"] for each in record["sentences"] if each["text"] in caption]
    assert record["confidence"] == min(kept)
    assert supported_text(record) == (caption if max(answers) > 0 else "")


def test_a_still_picture_is_no_doubt_and_a_blank_one_gets_no_caption():
    captioner = vidcap.load("pretrained", "cpu")
    still, single = captioner.describe([scene(0, 1) * 2, scene(0, 1)])
    assert still.doubt is None and still.confidence > single.confidence / 10
    assert captioner.caption("clips/black.mp4") == ""
    result = run("pretrained", "clips/black.mp4")
    assert not result.stdout and "withheld: the picture is blank" in result.stderr


@pytest.mark.parametrize("family", [qwen3_vl, gemma3])
def test_any_model_sees_its_frames_whole_and_with_their_times(family, tmp_path, monkeypatch):
    seen, inputs = [], Chat.inputs
    monkeypatch.setattr(Chat, "inputs", lambda *given: seen.append(given[1:]) or inputs(*given))
    model = save_tiny_vlm(tmp_path / "any", family)["model"]
    assert vidcap.load(f"pretrained:{model}", "cpu", frames=3).caption("clips/a.mp4")
    ((frames, _, times),) = seen
    assert times == pytest.approx([1 / 3, 1, 5 / 3])
    assert [frame.shape for frame in frames] == [(3, 26, 39)] * 3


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
        (["pretrained", "--frames", "0"], "Give a whole number from 1"),
        (["pretrained", "-n", "2"], "Add --beam 2"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(VidcapError, match=message):
        run(*arguments, "clips")


def test_the_model_is_told_what_is_said_and_a_silent_clip_keeps_its_caption(monkeypatch):
    def records(*options):
        assert run("pretrained", "clips", "--jsonl", "out.jsonl", *options).exit_code == 0
        lines = Path("out.jsonl").read_text().splitlines()
        return {Path(each["path"]).stem: each for each in map(json.loads, lines)}

    def subtitle(text):
        Path("clips/a.srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{text}\n")

    asked, prompt = [], Chat._prompt
    monkeypatch.setattr(Chat, "_prompt", lambda *given: asked.append(given[2]) or prompt(*given))
    monkeypatch.setattr(Speech, "whisper", Pitches())
    write_frames(Path("clips/mute.mp4"), scene(1, 20))
    subtitle("A ratio.")
    before = records()
    with pytest.raises(VidcapError, match="other settings"):
        records("--speech")
    assert records() == before and "speech" not in before["a"]
    after = records("--speech", "--overwrite")
    assert after["a"]["speech"] == "A ratio." and any('"A ratio."' in each for each in asked)
    assert (after["mute"]["speech"], after["mute"]["caption"]) == ("", before["mute"]["caption"])
    assert after["mute"]["embedding"] == before["mute"]["embedding"] != after["a"]["embedding"]
    subtitle("Mended.")
    assert records("--speech")["a"]["speech"] == "Mended."
    assert run("pretrained", "clips/a.mp4", "--speech").stdout.endswith("\tMended.\n")
