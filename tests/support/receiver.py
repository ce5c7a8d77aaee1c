"""A local HTTP server that stands at the far end of an alert hook."""

import json
import threading
import time
from collections import deque
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Received:
    path: str
    headers: Message
    body: bytes
    status: int
    at: float

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Records each POST. It answers with the queued `replies`, each (status, headers), and then with `status`.

    With `listening=False` it holds its port but refuses connections until `listen`.
    It hangs while `answering` is clear.
    """

    def __init__(self, listening=True):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.replies = deque()
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True)
        if listening:
            self.listen()

    def listen(self):
        self.server_activate()
        self._thread.start()

    def __exit__(self, *_):
        self.answering.set()
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A sender that timed out or was killed has closed its end."""

    @property
    def accepted(self):
        """The JSON bodies that were answered with success, in order."""
        return [request.json for request in list(self.requests) if request.status < 300]

    def wait_for(self, count, seconds=30):
        eventually(lambda: len(self.accepted) >= count, seconds)
        return self.accepted


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers = receiver.replies.popleft() if receiver.replies else (receiver.status, {})
        receiver.requests.append(Received(self.path, self.headers, body, status, time.monotonic()))
        receiver.answering.wait()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": "0"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


def eventually(probe, seconds=30):
    """The first truthy result of `probe`. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.05)
    return result
