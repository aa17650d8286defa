"""A stand-in for an OpenAI-style server, on loopback, which behaves as it is told to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text="A dog runs.", finish="stop", **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"content": text, **message}}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}


def error(status, message="No.", **headers):
    return status, {"error": {"message": message}}, headers


class Server(ThreadingHTTPServer):
    """`reply(body)` gives a status, a body and perhaps headers, or None to hang up."""

    request_queue_size = 128

    def __init__(self, reply=lambda body: completion()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.reply = f"http://127.0.0.1:{self.server_port}/v1", reply
        self.bodies, self.headers = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        """These in turn, and then the last for ever."""
        left = list(replies)
        self.reply = lambda body: left.pop(0) if left[1:] else left[0]

    def handle_error(self, *_):
        """A client that was killed is no news."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.bodies.append(body)
        self.server.headers.append(self.headers)
        known = self.path == "/v1/chat/completions"
        if reply := self.server.reply(body) if known else (404, {"detail": "Not Found"}):
            status, content, headers = (*reply, {})[:3]
            is_page = isinstance(content, str)
            data = (content if is_page else json.dumps(content)).encode()
            self.send_response(status)
            self.send_header("content-type", "text/html" if is_page else "application/json")
            self.send_header("content-length", str(len(data)))
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
