import html
import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import vidcap
from tests.bundle.parts import (
    IMPORTED,
    member,
    save_array,
    save_model,
    simple_bundle,
    system,
)
from tests.features.plugins import plugin
from tests.video.synthetic import write_video
from vidcap.bundle.write import write_bundle
from vidcap.captioning.pipeline import Task
from vidcap.captioning.records import Request
from vidcap.cli.caption_output import Json
from vidcap.cli.main import app
from vidcap.errors import VidcapError

MARK, NOTE = "\u2060\u2060", "NOTE vidcap's descriptions of the picture"
AWKWARD = ["<script>", "=1+1", "50% & $5_a", "a|b", "a --> b", r'{\an8}<i>"é"</i> \N &amp;']


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    return simple_bundle(folder, plugin("Numbers"), 2, "joint_attention", tagged=True)


@pytest.fixture(scope="module")
def captioner(bundle):
    return vidcap.load(bundle, "cpu", trust_code=True)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """2.5 seconds long, with sound that goes on."""
    return write_video(tmp_path_factory.mktemp("videos") / "a.mp4", count=30, audio=4)


def run(bundle, *arguments):
    arguments = ["caption", bundle, *arguments, "--device", "cpu", "--trust-code"]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_bad_file_is_reported_and_the_others_go_on(bundle, captioner, video, tmp_path):
    good = write_video(tmp_path / "clips" / "deep" / "z é.mkv", first=100)
    (tmp_path / "clips" / "bad.mp4").write_text("not a video")
    (tmp_path / "clips" / "notes.txt").write_text("ignored")
    shutil.copy(video, tmp_path / "clips" / "a\ttab.mp4")
    (tmp_path / "empty").mkdir()
    result = run(bundle, tmp_path / "gone.mp4", tmp_path / "clips", tmp_path / "empty", video)
    assert result.exit_code == 1
    assert result.stdout == "".join(
        f"{each}\t{captioner.caption(each)}\n" for each in (good, video)
    )
    causes = ["gone.mp4 does not exist", "holds no videos", "Use --json", "bad.mp4: it can't be"]
    assert all(a in b for a, b in zip(causes, result.stderr.splitlines(), strict=True))


def test_the_best_and_the_entities_of_a_time_range(bundle, captioner, video):
    options = [video, "--start", 1, "--end", 2, "-n", 4, "--beam", 6, "--entities"]
    expected = captioner.describe(video, 1, 2, beam=6)
    assert expected.best != captioner.describe(video, beam=6).best
    names = [name for name, _ in expected.entities]
    assert names
    result = run(bundle, *options)
    assert result.exit_code == 0
    assert [line.split("\t") for line in result.stdout.splitlines()] == [
        [str(video), text, f"{score:.4f}", ", ".join(names)] for text, score in expected.best[:4]
    ]
    (record,) = json.loads(run(bundle, *options, "--json").stdout)
    assert (record["start"], record["end"], record["caption"]) == (1, 2, expected.caption)
    assert record["best"] == [{"caption": t, "score": round(s, 4)} for t, s in expected.best[:4]]
    assert record["confidence"] is None
    assert [each["entity"] for each in record["entities"]] == names


def test_subtitles_end_with_the_picture(bundle, captioner, video, tmp_path):
    first, second = captioner.caption(video, 0, 1.5), captioner.caption(video, 1.5, 2.5)
    assert run(bundle, video, "--every", 1.5, "--srt").stdout == (
        f"1\n00:00:00,000 --> 00:00:01,500\n{first}{MARK}\n\n"
        f"2\n00:00:01,500 --> 00:00:02,500\n{second}{MARK}\n\n"
    )
    run(bundle, video.parent, "--every", 2, "--start", 1.5, "--vtt", "--output", tmp_path)
    cue = f"00:00:01.500 --> 00:00:02.500\n{second}"
    assert (tmp_path / "a.vtt").read_text() == f"WEBVTT\n\n{NOTE}\n\n{cue}\n\n"
    result = run(bundle, video, "--every", 2, "--end", 1.5)
    assert result.stdout == f"{video}\t0.000\t1.500\t{first}\n"
    assert "ends at 2.5 s" in run(bundle, video, "--every", 1, "--start", 3).stderr


def test_awkward_captions_stay_text(bundle, video, tmp_path, monkeypatch):
    parts = [
        {"path": "a", "start": 3599 + n, "end": 3600 + n, "caption": text, "last": n == 5}
        for n, text in enumerate(AWKWARD)
    ]
    monkeypatch.setattr(Task, "run", lambda *_: (part for part in parts))

    def printed(*options):
        return run(bundle, video, "--every", 1, *options).stdout

    assert [line.split("\t")[-1] for line in printed().splitlines()] == AWKWARD
    assert [record["caption"] for record in json.loads(printed("--json"))] == AWKWARD
    texts = printed("--vtt").splitlines()[5::3]
    assert list(map(html.unescape, texts)) == AWKWARD
    assert not set("<>") & set("".join(texts))

    srt = printed("--srt")
    assert srt.count("-->") == len(AWKWARD)
    assert "00:59:59,000 --> 01:00:00,000" in srt
    (tmp_path / "a.srt").write_text(srt, encoding="utf-8")
    with av.open(tmp_path / "a.srt") as file:  # As a player reads it.
        cues = [cue for packet in file.demux() if packet.size for cue in packet.decode()]
        shown = [cue.dialogue.decode().replace("\u2060", "") for cue in cues]
    assert shown[:-1] == AWKWARD[:-1]
    assert '<i>"é"</i> \\N &amp;' in shown[-1]


def test_folders_of_imported_features(video, tmp_path):
    members = [member("0", save_model(tmp_path / "model", "pooled_gru", 8), ["a", "b"])]
    bundle = tmp_path / "bundle"
    write_bundle(system(*members), {"a": IMPORTED, "b": IMPORTED}, "", bundle)
    a, b = (save_array(tmp_path / name / "x" / "v.1.npy", ord(name)) for name in "ab")
    result = run(bundle, tmp_path / "a", video, video.parent, "--features", f"b={tmp_path / 'b'}")
    assert result.stdout == f"{a}\t{vidcap.load(bundle, 'cpu').caption(a, features={'b': b})}\n"
    assert (result.exit_code, result.stderr.count("can't read videos")) == (1, 2)
    np.savez(a.with_suffix(".npz"), np.load(a))
    torch.save(torch.from_numpy(np.load(b)), b.with_name("v.1_flow.pt"))
    a.unlink(), b.unlink()
    again = run(bundle, tmp_path / "a", "--features", f"b={tmp_path / 'b'}")
    assert again.stdout == result.stdout.replace(".npy", ".npz")
    with pytest.raises(VidcapError, match="has no tagger"):
        run(bundle, a, "--entities")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--json --vtt --every 1", "only one of"),
        ("--srt", "need --every"),
        ("--srt --every 1 -n 2", "can't show"),
        ("--srt --every 1", "Add --output"),
        ("--srt --every 1 --output out", "would both get a.srt"),
        ("--output out", "needs --srt"),
        ("--every 0", "--every must be"),
        ("--every nan", "--every must be"),
        ("--start 2 --end 1", "--end later"),
        ("-n 4", "Add --beam 4"),
        ("--features f=folder", "are: none"),
        ("--sidecars out", "would both get a.txt"),
        ("--min-confidence 0.5", "has no calibration"),
        ("--prompt Why?", "Only `pretrained` and served:MODEL take"),
        ("--jsonl .", "not a plain file"),
    ],
)
def test_options_that_make_no_sense(bundle, video, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(VidcapError, match=message):
        run(bundle, video, shutil.copy(video, tmp_path), *options.split())


def test_code_is_not_trusted_unless_asked(bundle, video):
    result = CliRunner().invoke(app, ["caption", str(bundle), str(video)])
    assert "--trust-code" in str(result.exception)


# Typer itself imports pydantic to read a command's options.
@pytest.mark.parametrize(("command", "also"), [([], ["pydantic"]), (["caption"], [])])
def test_help_needs_no_heavy_library(command, also):
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({['torch', 'numpy', 'av', *also]}));"
        "from vidcap.cli.main import main; main()"
    )
    result = subprocess.run([sys.executable, "-c", code, *command, "--help"], capture_output=True)
    assert result.returncode == 0, result.stderr
    assert b"Caption videos" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pretrained clps", "clps does not exist"),
        ("pretraind .", "pretraind is not a folder"),
        ("pretrained .", "holds no videos"),
    ],
)
def test_a_mistyped_path_needs_no_heavy_library(arguments, message, tmp_path):
    heavy = ["torch", "av", "scipy", "transformers", "huggingface_hub"]
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({heavy}));"
        "from vidcap.cli.main import main; main()"
    )
    command = [sys.executable, "-c", code, "caption", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 1
    assert message in result.stderr


def test_json_leaves_no_line_open_for_the_progress_bar_to_draw_over(capsys):
    output, printed = Json(Request()), ""
    for name in ("a.mp4", "b.mp4"):
        output.add({"path": name, "start": 0, "end": 1, "caption": "}"})
        printed += capsys.readouterr().out
        assert printed.endswith("\n")
    output.close()
    records = [{"path": name, "caption": "}"} for name in ("a.mp4", "b.mp4")]
    assert printed + capsys.readouterr().out == json.dumps(records, indent=1) + "\n"
