"""Asking a server: its faults, what is paid for, and where requests and the key go."""

import logging
import socket
import sys
import threading
import time
import traceback

import pytest

from tests.server import Server, completion, error
from vidcap.errors import VidcapError
from vidcap.files import endpoint
from vidcap.files.endpoint import KEY, Endpoint, QuestionError, checked_url

SECRET = "sk-0123456789abcdef"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)


def ask(server, *questions, **options):
    url = getattr(server, "url", server)
    return list(Endpoint("big", url, **options).answers(questions or ["Why?"], lambda each: each))


def echo(body):
    return completion(body["messages"][0]["content"])


def test_so_many_are_out_at_once_and_a_slow_one_holds_up_no_other(server):
    together, rest_asked, out, most = threading.Barrier(4), threading.Event(), [], []

    def reply(body):
        out.append(number := int(body["messages"][0]["content"]))
        most.append(len(out))
        if number < 4:
            together.wait(20)
        if number == 11:
            rest_asked.set()
        assert number or rest_asked.wait(20)
        out.remove(number)
        return echo(body)

    server.reply, questions = reply, [str(number) for number in range(12)]
    assert ask(server, *questions, concurrency=4) == questions
    assert max(most) == 4 and len(server.bodies) == 12


def test_questions_are_read_only_a_little_ahead(server):
    read = []
    questions = (read.append(number) or str(number) for number in range(1000))
    next(Endpoint("big", server.url, concurrency=2).answers(questions, str))
    assert len(read) <= 8


def test_nothing_is_asked_twice_and_the_tokens_are_told(server, caplog):
    caplog.set_level(logging.INFO, "vidcap")
    server.reply = echo
    assert ask(server, "a", "a", "b") == ["a", "a", "b"]
    assert "2 new answers for 200 input and 14 output tokens, and 1 kept" in caplog.text
    assert ask(server, "b", "c", max_tokens=9) == ["b", "c"]
    assert len(server.bodies) == 3
    with Server() as other:  # Its "big" may be another model.
        assert ask(other, "a") == ["A dog runs."]


def test_stopping_keeps_the_answers_that_were_out_and_asks_no_more(server):
    together = threading.Barrier(3)

    def reply(body):
        if len(server.bodies) <= 3:
            together.wait(20)
        time.sleep(0.2 * (body["messages"][0]["content"] != "0"))
        return echo(body)

    server.reply, questions = reply, [str(number) for number in range(10)]
    answers = Endpoint("big", server.url, concurrency=3).answers(questions, str)
    next(answers)
    answers.close()
    assert len(server.bodies) < 10
    server.reply = echo
    assert ask(server, *questions) == questions and len(server.bodies) == 10


def test_a_busy_or_failing_server_is_tried_again_when_it_says(server):
    server.script(error(429, retry_after=0.3), error(503), None, error(500), completion())
    start = time.monotonic()
    assert ask(server) == ["A dog runs."]
    assert time.monotonic() - start >= 0.3 and len(server.bodies) == 5


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (completion(None, refusal="I can't help."), "refused to answer (I can't help.)"),
        (completion("", "content_filter"), "content filter"),
        (completion(" \n"), "empty answer"),
        (completion(None), "empty answer"),
        (completion("<think>Hm.</think>"), "empty answer"),
        (completion("A dog", "length"), "cut off, after 7 tokens"),
    ],
)
def test_an_unusable_answer_is_an_error_and_is_paid_for_once(server, reply, message):
    server.script(reply, completion())
    for _ in range(2):
        (found,) = ask(server)
        assert isinstance(found, QuestionError) and message in str(found)
    assert len(server.bodies) == 1
    assert ask(server, max_tokens=9000) == ["A dog runs."]


@pytest.mark.parametrize("status", [400, 500])
def test_a_question_that_the_server_cannot_take_fails_alone(server, status):
    server.reply = lambda body: (
        error(status, "Bad\x1b\nimage")
        if "x" in str(body["messages"][0]["content"])
        else echo(body)
    )
    bad, good = ask(server, "x", "y")
    assert f"({status}: Bad image)" in str(bad) and good == "y"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(401), f"wants a key. Set {KEY}"),
        (error(400, "At most 1 image(s) may be provided in one request."), "too many.*--frames"),
        (error(400, "Too many images in request: 60"), "too many"),
        (error(500, "this model only supports one image"), "too many"),
        (error(413), "too many"),
        (error(404, "The model `big` does not exist."), 'Check the name "big"'),
        (error(400, "Model big not found"), 'Check the name "big"'),
        (error(429, "Quota used up", retry_after=3600), "Quota used up.*again in 3600 s"),
        (error(503), "busy or failing"),
        (None, "stopped answering"),
        ((200, "<html>Welcome</html>"), "did not reply with a chat completion"),
        ((200, {"choices": []}), "did not reply with a chat completion"),
    ],
)
def test_what_every_question_would_meet_ends_the_run(server, reply, message):
    server.script(reply)
    with pytest.raises(VidcapError, match=message):
        ask(server, *map(str, range(50)), concurrency=2)
    assert len({str(body) for body in server.bodies}) <= 2


def test_a_server_that_is_not_there_or_is_too_slow(server, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(VidcapError, match="can't be reached"):
            ask(f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    with pytest.raises(VidcapError, match="ends in /v1"):
        ask(server.url.removesuffix("/v1"))
    monkeypatch.setattr(endpoint, "TIMEOUT", 0.5)
    server.bodies.clear()
    server.reply = lambda body: time.sleep(1)
    with pytest.raises(VidcapError, match=r"no answer in 0\.5 s"):
        ask(server)
    assert len(server.bodies) == 1  # It may be working on it still, and charge for it.


def test_a_model_that_takes_no_temperature_is_asked_without(server, caplog):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0")
    server.reply = lambda body: (
        refusal if "temperature" in body else completion("<think>?</think> Yes")
    )
    assert ask(server, "a", "b") == ["Yes"] * 2
    assert caplog.text.count("takes no temperature") == 1


def test_requests_go_to_the_given_address_alone(server, monkeypatch):
    with Server() as other:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        server.script(completion(), error(307, location=f"{other.url}/chat/completions"))
        assert ask(server) == ["A dog runs."]
        with pytest.raises(VidcapError, match="It redirects"):
            ask(server, "Again?")
    assert not other.bodies


def test_only_our_own_variable_gives_a_credential(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "theirs")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: theirs\nX-Token: theirs")
    ask(server, "a")
    monkeypatch.setenv(KEY, f"{SECRET}\r\n")
    ask(server, "b")
    assert [each["authorization"] for each in server.headers] == [None, f"Bearer {SECRET}"]
    assert "theirs" not in "".join(map(str, server.headers))


def test_the_key_is_neither_stored_nor_shown(server, monkeypatch, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv(KEY, SECRET)
    quoting = f"Your key is {SECRET}."
    server.script(
        completion(), completion(refusal=quoting), error(400, quoting), error(401, quoting)
    )
    shown = ask(server, "a", "b", "c", concurrency=1)
    with pytest.raises(VidcapError, match="did not accept the key") as wrong:
        ask(server, "d")
    monkeypatch.setenv(KEY, f"{SECRET}\N{HORIZONTAL ELLIPSIS}")
    with pytest.raises(VidcapError, match="no key has") as odd:
        ask(server)
    shown += [*traceback.format_exception(wrong.value), odd.value, caplog.text]
    stored = [file.read_text() for file in tmp_path.rglob("*.json")]
    assert len(stored) == 2 and SECRET not in str([*shown, *stored])


@pytest.mark.parametrize(
    "url",
    ["", "h:8000/v1", "ftp://h", "http://", "http://h:x", "http://h /v1", "http://[h",
     f"http://me:{SECRET}@h/v1", f"http://h/v1?key={SECRET}", SECRET],
)  # fmt: skip
def test_a_wrong_address_is_refused_and_not_quoted(url):
    with pytest.raises(ValueError, match=r"such as|Put the key in") as refused:
        checked_url(url)
    assert SECRET not in str(refused.value)


def test_an_address_as_people_paste_it():
    pasted = [" http://h:1/v1/\n", "http://h:1/v1/chat/completions"]
    assert set(map(checked_url, pasted)) == {"http://h:1/v1"}


def test_nothing_is_paid_for_that_could_not_be_kept(server, tmp_path, monkeypatch):
    (tmp_path / "user_cache").write_text("in the way")
    with pytest.raises(VidcapError, match="XDG_CACHE_HOME"):
        ask(server)
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(VidcapError, match=r'install "\.\[served\]"'):
        ask(server)
    assert not server.bodies
