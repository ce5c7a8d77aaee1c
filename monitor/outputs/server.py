"""The HTTP listener: /metrics, /healthz, /readyz and /report."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

from prometheus_client.exposition import choose_encoder

from monitor.errors import MonitorError
from monitor.outputs.health import State
from monitor.outputs.metrics import Metrics
from monitor.outputs.settings import DEFAULT_PORT, MetricsSettings

log = logging.getLogger(__name__)

FAILING: dict[str, tuple[State, ...]] = {"/healthz": ("stuck",), "/readyz": ("stuck", "starting", "source_down")}
"""The states in which each check fails. A restart cannot bring a broker back, so liveness passes without one."""


class CannotListen(MonitorError):
    pass


class Page(NamedTuple):
    status: HTTPStatus
    body: bytes
    type: str = "text/plain; charset=utf-8"


class Server(ThreadingTCPServer):
    """Answers each request on its own thread, so that a slow report never delays a health check."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, metrics: Metrics, report: Callable[[], str]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), Handler)
        self._metrics = metrics
        self._report = report
        self._rendering = threading.Lock()
        address, port = self.socket.getsockname()[:2]
        name = socket.gethostname() if ip_address(address).is_unspecified else host
        self.url = f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
        self.report_url = f"{self.url}/report"

    def page(self, path: str, accept: str) -> Page:
        if path == "/metrics":
            encode, content_type = choose_encoder(accept)
            return Page(HTTPStatus.OK, encode(self._metrics.registry), content_type)
        if path in FAILING:
            state = self._metrics.health.state()
            status = HTTPStatus.SERVICE_UNAVAILABLE if state in FAILING[path] else HTTPStatus.OK
            return Page(status, f"{state}\n".encode())
        if path == "/report":
            return self._render()
        pages = ["/metrics", *FAILING, "/report"]
        return Page(HTTPStatus.OK if path == "/" else HTTPStatus.NOT_FOUND, f"See {', '.join(pages)}\n".encode())

    def _render(self) -> Page:
        try:
            with self._rendering:  # one at a time, so that many readers cannot starve the loop
                return Page(HTTPStatus.OK, self._report().encode(), "text/html; charset=utf-8")
        except MonitorError as error:
            return Page(HTTPStatus.SERVICE_UNAVAILABLE, f"{error}\n".encode())


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        try:
            page = self.server.page(self.path.partition("?")[0], self.headers.get("Accept", ""))
        except Exception:
            log.exception("A page could not be made")
            page = Page(HTTPStatus.INTERNAL_SERVER_ERROR, b"The page could not be made; see the monitor's log\n")
        with suppress(ConnectionError):  # the reader has left
            self.send_response(page.status)
            self.send_header("Content-Type", page.type)
            self.send_header("Content-Length", str(len(page.body)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(page.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes would drown the log."""


@contextmanager
def serve(settings: MetricsSettings, metrics: Metrics, report: Callable[[], str]) -> Iterator[Server]:
    """Listens in the background until the block ends. `report` makes the HTML page, on a thread of the server's."""
    port = DEFAULT_PORT if settings.port is None else settings.port
    try:
        server = Server(settings.host, port, metrics, report)
    except OSError as error:
        raise CannotListen(
            f"Cannot listen on {settings.host}, port {port}: {error.strerror}. Change metrics.port or metrics.host."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="listener", daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
