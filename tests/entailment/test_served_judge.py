"""A served model as the judge of claims, through `vidcap score`."""

import json

import pytest
from typer.testing import CliRunner

from tests.metrics.coco_install import replace_java
from tests.server import completion
from vidcap.cli.main import app
from vidcap.errors import VidcapError

VERDICTS = {"runs": "**Supported.**", "red": "Answer: contradicted", "cat": "unmentioned"}


@pytest.fixture
def score(tmp_path, monkeypatch):
    replace_java(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "true.csv").write_text("video,caption,split\n1.mp4,A brown dog runs.,test\n")
    (tmp_path / "said.txt").write_text("1.mp4\tA dog runs. The dog is red. A cat sleeps.\n")
    command = ["score", "said.txt", "true.csv", "--claims"]
    return lambda *more: CliRunner().invoke(app, [*command, *more], catch_exceptions=False).stdout


def judge(body):
    text = body["messages"][0]["content"]
    claim = json.loads(text[text.index("{") : text.rindex("}") + 1])["claim"]
    return completion(next(said for word, said in VERDICTS.items() if word in claim))


def test_each_claim_gets_the_servers_verdict_once(score, server, tmp_path):
    server.reply = judge
    options = "--claims-model", "served:big", "--url", server.url, "--details", "details.jsonl"
    printed = score(*options)
    assert "claims:served:big" in printed and server.url not in printed
    details = json.loads((tmp_path / "details.jsonl").read_text())
    verdicts = [claim["verdict"] for claim in details["claims"]]
    assert verdicts == ["supported", "contradicted", "unmentioned"]
    assert (details["Supported"], details["Covered"]) == pytest.approx((100 / 3, 100))
    assert score(*options) == printed and len(server.bodies) == 4


@pytest.mark.parametrize("reply", [completion("Not supported."), completion(refusal="No.")])
def test_no_verdict_is_guessed(score, server, reply):
    server.script(reply)
    with pytest.raises(VidcapError, match="got no verdict"):
        score("--claims-model", "served:big", "--url", server.url)


def test_the_judge_and_its_address_go_together(score, server):
    with pytest.raises(VidcapError, match="Give --url"):
        score("--claims-model", "served:big")
    with pytest.raises(VidcapError, match="--url is for"):
        score("--url", server.url)
