import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from monitor.errors import MonitorError
from monitor.outputs.metrics import Metrics
from monitor.outputs.server import serve
from monitor.outputs.settings import MetricsSettings
from tests.support.receiver import eventually

ANY_PORT = MetricsSettings(port=0)


def get(url):
    reply = httpx.get(url, timeout=30)
    return reply.status_code, reply.text.strip()


def test_it_listens_on_loopback_with_the_fixed_metrics_at_zero(metrics):
    with serve(ANY_PORT, metrics, str) as server:
        assert server.server_address[0] == "127.0.0.1"
        lines = get(f"{server.url}/metrics?x=1")[1].splitlines()
        assert {"cluster_monitor_cells_total 0.0", "cluster_monitor_windows_total 0.0"} <= set(lines)
        assert get(f"{server.url}/other") == (404, "See /metrics, /healthz, /readyz, /report")


def test_readiness_follows_the_source_and_liveness_does_not(metrics):
    with serve(ANY_PORT, metrics, str) as server:
        assert get(f"{server.url}/readyz") == (503, "starting")
        metrics.health.set_source(True)
        assert get(f"{server.url}/readyz") == (200, "idle")
        metrics.health.set_source(False)
        assert get(f"{server.url}/readyz") == (503, "source_down")
        assert get(f"{server.url}/healthz") == (200, "source_down")


def test_a_stuck_loop_fails_liveness():
    settings = MetricsSettings(port=0, stuck_after_seconds=0.01)
    with serve(settings, Metrics(settings), str) as server:
        assert eventually(lambda: get(f"{server.url}/healthz") == (503, "stuck"))


def test_a_port_in_use_is_a_clear_error_and_a_freed_one_can_be_taken_at_once(metrics):
    with serve(ANY_PORT, metrics, str) as server:
        same = MetricsSettings(port=server.server_address[1])
        get(f"{server.url}/healthz")
        with (
            pytest.raises(MonitorError, match=rf"port {same.port}: .*in use.*metrics\.port"),
            serve(same, metrics, str),
        ):
            pass
    with serve(same, metrics, str) as server:
        assert get(f"{server.url}/healthz")[0] == 200


def test_a_slow_report_delays_no_health_check(metrics):
    begun, may_end = threading.Event(), threading.Event()

    def report():
        begun.set()
        may_end.wait(30)
        return "<p>10 µM</p>"

    with serve(ANY_PORT, metrics, report) as server, ThreadPoolExecutor() as pool:
        page = pool.submit(get, server.report_url)
        begun.wait(30)
        assert get(f"{server.url}/healthz")[0] == 200
        assert not page.done()
        may_end.set()
        assert page.result() == (200, "<p>10 µM</p>")


@pytest.mark.parametrize(("error", "status", "shown"), [(MonitorError, 503, True), (KeyError, 500, False)])
def test_a_failing_report_shows_only_errors_meant_for_people(metrics, error, status, shown):
    def report():
        raise error("the cause")

    with serve(ANY_PORT, metrics, report) as server:
        code, text = get(server.report_url)
    assert (code, "the cause" in text) == (status, shown)
