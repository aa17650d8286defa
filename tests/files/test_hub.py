import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants, hf_hub_download

from vidcap.errors import VidcapError
from vidcap.files.hub import snapshot

MODEL, COMMIT = "someone/model", "c0ffee" * 6 + "abcd"
NEEDED = {"config.json", "chat_template.jinja", "tokenizer.json", "model.safetensors"}


class Hub(BaseHTTPRequestHandler):
    """One model, whose files hold their own names."""

    def do_GET(self):
        path, files = urlsplit(self.path).path, self.server.files
        self.server.asked.append(path)
        name = path.rpartition("/")[2]
        if MODEL not in path or name in self.server.refused:
            self.send_error(404)
            return
        if "/resolve/" in path and self.server.gated:  # Its list of files is open to all.
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()
            return
        if "/resolve/" in path:
            body = name
        elif "/tree/" in path:
            listing = [{"type": "file", "path": f, "size": len(f), "oid": oid(f)} for f in files]
            body = json.dumps(listing)
        else:
            body = json.dumps({"id": MODEL, "sha": COMMIT})
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", oid(name))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body.encode())

    def do_HEAD(self):
        self.do_GET()


def oid(name):
    return hashlib.sha1(name.encode()).hexdigest()


def names(model):
    return {file.name for file in model.folder.iterdir()}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.refused, server.asked = {*NEEDED, "pytorch_model.bin"}, set(), []
        server.gated = False
        address = f"http://127.0.0.1:{server.server_port}"
        layout = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", layout)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("weights", ["model.safetensors", "pytorch_model.bin"])
def test_a_downloaded_model_needs_no_network(hub, weights):
    hub.files = {"config.json", "pytorch_model.bin", weights}
    first = snapshot(MODEL)
    assert (names(first), first.revision) == ({"config.json", weights}, COMMIT)
    hub.asked.clear()
    assert snapshot(MODEL) == snapshot(MODEL, COMMIT) == first
    assert not hub.asked


@pytest.mark.parametrize("cached", [{"model.safetensors"}, {"model.safetensors", "config.json"}])
def test_the_few_files_that_another_program_cached_are_completed(hub, cached):
    for name in cached:
        hf_hub_download(MODEL, name)
    assert names(snapshot(MODEL)) == NEEDED


def test_an_interrupted_download_is_refused_and_then_completed(hub):
    hub.refused = {"tokenizer.json"}
    with pytest.raises(VidcapError, match="could not be downloaded"):
        snapshot(MODEL)
    hub.refused = set()
    assert names(snapshot(MODEL)) == NEEDED


def test_offline_another_programs_cache_serves_if_it_has_the_model(hub, monkeypatch):
    hf_hub_download(MODEL, "model.safetensors")
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(VidcapError, match=r"has no config\.json"):
            snapshot(MODEL)
    hf_hub_download(MODEL, "config.json")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert names(snapshot(MODEL)) == {"config.json", "model.safetensors"}


def test_a_model_that_cannot_be_had_says_what_to_do(hub):
    with pytest.raises(VidcapError, match=r"(?s)nobody/nothing could not be.*404.*--local-dir"):
        snapshot("nobody/nothing")
    hub.files = {"config.json"}
    with pytest.raises(VidcapError, match="has no safetensors or PyTorch weights"):
        snapshot(MODEL)


def test_a_gated_model_says_how_to_be_let_in(hub):
    hub.gated = True
    with pytest.raises(VidcapError, match=r"gated: accept its terms.*hf auth login"):
        snapshot(MODEL)
