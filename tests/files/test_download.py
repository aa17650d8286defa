import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from vidcap.errors import VidcapError
from vidcap.files.download import download, is_url

BODY = b"video,caption\na,a dog\n"
GOOD = (200, BODY, len(BODY))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, length = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A server on loopback that gives its `answers` in turn."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/data/my%20train.csv?dl=1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("algorithm", [None, "md5", "sha256"])
def test_a_file_is_fetched_once_with_progress(server, tmp_path, capsys, algorithm):
    checksum = algorithm and f"{algorithm}:{hashlib.new(algorithm, BODY).hexdigest().upper()}"
    server.answers = [GOOD, GOOD]
    for _ in range(2):
        assert download(server.url, tmp_path, checksum) == tmp_path / "my train.csv"
    assert (tmp_path / "my train.csv").read_bytes() == BODY
    assert len(server.answers) == 1
    assert "100%" in capsys.readouterr().err


def test_failures_are_retried(server, tmp_path):
    server.answers = [(503, b"", 0), (200, BODY[:5], len(BODY)), (429, b"", 0), GOOD]
    assert download(server.url, tmp_path).read_bytes() == BODY


@pytest.mark.parametrize(
    ("answer", "checksum", "tries", "message"),
    [
        ((404, b"", 0), None, 1, "error 404"),
        ((500, b"", 0), None, 4, "500"),
        ((200, b"\n<!DOCTYPE HTML>", 16), None, 1, "a web page"),
        ((200, b"", 0), None, 1, "sent nothing"),
        (GOOD, "md5:" + "0" * 32, 4, f"checksum is md5:{hashlib.md5(BODY).hexdigest()}"),
        (GOOD, "abc", 0, "hexadecimal"),
    ],
)
def test_a_bad_download_leaves_no_file(server, tmp_path, answer, checksum, tries, message):
    server.answers = [answer] * 9
    with pytest.raises(VidcapError, match=message):
        download(server.url, tmp_path, checksum)
    assert 9 - len(server.answers) == tries
    assert not list(tmp_path.iterdir())


def test_is_url():
    assert is_url("HTTPS://example.org/a.zip")
    assert not is_url("http_data/a.zip")
