"""`served:MODEL`, through the command and Python, against a stand-in and a real server."""

import base64
import io
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vidcap
from tests.cli.test_caption import run
from tests.server import completion, error
from tests.video.synthetic import number_of, scene, write_frames, write_video
from tests.workflow.project import wait_until
from vidcap.errors import VidcapError
from vidcap.files.hub import snapshot

COMMAND = [sys.executable, "-m", "vidcap", "caption"]


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(6):
        write_frames(Path(f"clips/{number}.mp4"), scene(number, 20))


def parts(body, kind):
    return [part[kind] for part in body["messages"][0]["content"] if part["type"] == kind]


def records(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_the_server_gets_the_frames_their_times_and_the_prompt(server):
    video = write_video(Path("a.mp4"), count=72, size=(128, 96))  # 12 a second.
    server.script(completion('{\n  "phone": "iPhone"\n}'))
    asked = {"url": server.url, "frames": 3, "prompt": "As JSON?", "max_tokens": 50}
    assert vidcap.load("served:org/big:7b", **asked).caption(video) == '{\n  "phone": "iPhone"\n}'
    (body,) = server.bodies
    assert (body["model"], body["max_completion_tokens"]) == ("org/big:7b", 50)
    texts = [text.strip() for text in parts(body, "text")[1:]]
    assert texts == ["At 1.0 s:", "At 3.0 s:", "At 5.0 s:", "As JSON?"]
    jpegs = [base64.b64decode(each["url"].partition(",")[2]) for each in parts(body, "image_url")]
    assert [number_of(np.array(Image.open(io.BytesIO(each)))) for each in jpegs] == [12, 36, 60]


def test_the_server_is_told_what_is_said(server):
    Path("clips/0.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nA ratio.\n")
    server.script(completion("A talk."))
    (record,) = vidcap.load("served:big", url=server.url, speech=True).stream("clips/0.mp4")
    assert record["speech"] == "A ratio." and '"A ratio."' in parts(server.bodies[0], "text")[-1]


def test_a_folder_with_a_broken_a_blank_and_a_refused_video(server):
    Path("clips/0.mp4").write_text("not a video")
    write_frames(Path("clips/1.mp4"), [0 * frame for frame in scene(0, 20)])
    server.script(completion(refusal="No."), completion("A dog\nruns."))
    arguments = "served:big", "clips", "--url", server.url, "--jsonl", "out.jsonl"
    assert run(*arguments, "--concurrency", "1", "--prefix", "ohwx").exit_code == 1
    broken, blank, refused, *good = records()
    assert broken["permanent"] and "blank" in blank["withheld"] and "refused" in refused["error"]
    assert refused["permanent"]
    assert [(each["caption"], each["confidence"]) for each in good] == [
        ("ohwx A dog runs.", None)
    ] * 3
    run(*arguments, "--prefix", "ohwx")
    assert len(server.bodies) == 4


def test_pieces_of_several_videos_are_asked_about_at_once(server):
    together = threading.Barrier(8)
    server.reply = lambda body: (together.wait(30), completion())[1]
    for seed in (0, 1):
        write_frames(Path(f"long/{seed}.mp4"), scene(seed, 40), rate=10)
    found = [*vidcap.load("served:big", url=server.url).stream("long", every=1)]
    assert [(each["end"], each["caption"]) for each in found] == [
        (end, "A dog runs.") for end in (1, 2, 3, 4)
    ] * 2


def test_a_killed_run_pays_for_no_answer_twice_and_ends_with_its_tokens(server, tmp_path):
    """The first video's answer never comes, so the others' are in no record yet."""
    vidcap.load("served:other", url=server.url).caption("clips/0.mp4")
    first, killed = server.bodies.pop()["messages"], threading.Event()
    server.reply = lambda body: (body["messages"] != first or killed.wait(300)) and completion()
    command = [*COMMAND, "served:big", "clips", "--url", server.url, "--jsonl", "out.jsonl"]
    environment = os.environ | {"VIDCAP_API_KEY": "sk-secret"}
    with subprocess.Popen(command, env=environment) as process:
        wait_until(lambda: len([*tmp_path.glob("user_cache/**/*.json")]) == 1 + 5, "five are kept")
        process.kill()
    killed.set()
    assert not records()
    told = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "1 new answers for 100 input and 7 output tokens, and 5 kept" in told.stderr
    assert len(records()) == 6 and len(server.bodies) == 7
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"sk-secret" not in stored and server.url.encode() not in stored


def test_a_run_that_its_server_ended_goes_on_at_another_address(server):
    server.script(completion(), completion(), error(401))
    arguments = "served:big", "clips", "--jsonl", "out.jsonl", "--concurrency", "1", "--url"
    with pytest.raises(VidcapError, match="wants a key"):
        run(*arguments, server.url)
    with type(server)() as moved:
        assert "done before: 2" in run(*arguments, moved.url).stderr
    assert (len(server.bodies), len(moved.bodies), len(records())) == (3, 4, 6)


def test_no_file_or_variable_stands_in_for_the_address(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    run("served:big", "clips/0.mp4", "--url", server.url, "--jsonl", "out.jsonl")
    with pytest.raises(VidcapError, match="Give --url"):
        run("served:big", "clips", "--jsonl", "out.jsonl")
    Path("served:big").mkdir()
    Path("served:big/bundle.json").write_text(json.dumps({"url": server.url}))
    with pytest.raises(VidcapError, match="served:big"):
        run("served:big", "clips")
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["served", "--url", "URL"], "Write served:MODEL"),
        (["served:big", "--url", "big:8000"], "--url.*such as http://"),
        (["served:big", "--url", "URL", "--concurrency", "0"], "--concurrency.*1"),
        (["served:big", "--url", "URL", "--style", "long"], "no style"),
        (["served:big", "--url", "URL", "--beam", "3"], "takes no beam"),
        (["served:big", "--url", "URL", "--min-confidence", "0.5"], "calibrat"),
        (["pretrained", "--url", "URL"], "Only served:MODEL takes"),
    ],
)
def test_mistakes(server, arguments, message):
    with pytest.raises(VidcapError, match=message):
        run(*(server.url if each == "URL" else each for each in arguments), "clips")
    assert not server.bodies


@pytest.mark.slow
def test_transformers_serve(real_data, tmp_path, monkeypatch):
    """With its tiles turned off, which would be 17 a frame."""
    model = tmp_path / "model"
    model.mkdir()
    for file in snapshot("HuggingFaceTB/SmolVLM2-256M-Video-Instruct").folder.iterdir():
        if file.name == "preprocessor_config.json":
            whole = json.loads(file.read_bytes()) | {"do_image_splitting": False}
            (model / file.name).write_text(json.dumps(whole))
        else:
            (model / file.name).symlink_to(file)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user_cache"))
    serve = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    with subprocess.Popen([*serve, *options], env=os.environ | {"HF_HUB_OFFLINE": "1"}) as process:
        try:
            wait_until(is_up, "the server listens")
            asked = {"url": f"http://127.0.0.1:{port}/v1", "frames": 2}
            videos = sorted(real_data.glob("msvd/videos/*.avi"))[:2]
            captioner = vidcap.load(f"served:{model}", max_tokens=100, **asked)
            print(
                captions := captioner.caption(videos), usage := captioner.describer.endpoint.usage
            )
            assert len(set(captions)) == 2 and all(len(each.split()) > 2 for each in captions)
            assert usage["input"] > 2 * 2 * 64 and usage["output"] > 4
            short = vidcap.load(f"served:{model}", max_tokens=2, **asked | {"frames": 1})
            with pytest.raises(VidcapError, match="cut off, after 2 tokens"):
                short.caption(videos[0])
        finally:
            process.kill()
