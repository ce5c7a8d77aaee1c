import logging
from contextlib import closing
from itertools import count

import msgspec
import pytest

from monitor.outputs.courier import Courier
from monitor.state.outbox import Outbox, post
from monitor.state.store import Store
from tests.outputs.samples import alert, alert_settings, value
from tests.support.broker import free_port
from tests.support.prometheus import alertmanager
from tests.support.receiver import Receiver, eventually


@pytest.fixture
def state(tmp_path):
    Store(tmp_path / "state", create=True).close()
    return tmp_path / "state"


@pytest.fixture
def store_alerts(state):
    numbers = count()

    def store_alerts(settings, *alerts):
        with Store(state) as store:
            for event in alerts:
                store.apply(post(event, next(numbers), settings.hooks_for(event.kind)))

    return store_alerts


@pytest.fixture
def courier(state, metrics):
    return lambda settings: Courier(settings, lambda: Outbox(state), metrics)


def ids(bodies):
    return [body["id"] for body in bodies]


def test_alerts_arrive_unchanged_in_order_through_failures(receiver, courier, store_alerts, metrics):
    settings = alert_settings(webhooks=[{"url": receiver.url}])
    alerts = [alert("P1"), alert("P2"), alert("P1", "resolved")]
    store_alerts(settings, *alerts)
    receiver.replies.extend((status, {}) for status in (500, 200, 400, 404, 302))
    with courier(settings) as running:
        assert running.drain(30) == 0
        eventually(lambda: value(metrics, "outbox_alerts", hook="webhook-1") == 0)
    assert receiver.accepted == msgspec.to_builtins(alerts)
    assert ids(request.json for request in receiver.requests) == ["P1", "P1", "P2", "P2", "P2", "P2", "P1"]
    assert value(metrics, "deliveries_total", hook="webhook-1", outcome="delivered") == 3
    assert value(metrics, "deliveries_total", hook="webhook-1", outcome="failed") == 4


def test_retry_after_outlasts_the_back_off_and_new_alerts(receiver, courier, store_alerts):
    settings = alert_settings(webhooks=[{"url": receiver.url}])
    store_alerts(settings, alert("P1"))
    receiver.replies.append((429, {"Retry-After": "1"}))
    with courier(settings) as running:
        eventually(lambda: receiver.requests)
        store_alerts(settings, alert("P2"))
        assert running.drain(30) == 0
    refused, retried, _ = receiver.requests
    assert retried.at - refused.at >= 1


def test_a_hook_that_is_down_across_a_restart_gets_its_alert_once(courier, store_alerts, metrics):
    with Receiver(listening=False) as receiver:
        settings = alert_settings(webhooks=[{"url": receiver.url}])
        store_alerts(settings, alert("P1"))
        with courier(settings) as running:
            eventually(lambda: value(metrics, "deliveries_total", hook="webhook-1", outcome="failed"))
            assert running.drain(0) == value(metrics, "outbox_alerts", hook="webhook-1") == 1
        assert value(metrics, "outbox_alerts", hook="webhook-1") is None
        receiver.listen()
        for _ in range(2):
            with courier(settings) as running:
                assert running.drain(30) == 0
        assert ids(receiver.accepted) == ["P1"]


def test_a_hanging_hook_holds_up_no_other(receiver, courier, store_alerts):
    with Receiver() as hanging:
        hanging.answering.clear()
        settings = alert_settings(webhooks=[{"url": hanging.url, "timeout_seconds": 600}, {"url": receiver.url}])
        with courier(settings) as running:
            store_alerts(settings, alert("P1"), alert("P2"))
            running.wake()
            assert ids(receiver.wait_for(2)) == ["P1", "P2"]
            assert ids(hanging.wait_for(1)) == ["P1"]
            hanging.answering.set()
            assert running.drain(30) == 0


def test_alerts_are_routed_by_kind(receiver, courier, store_alerts):
    hooks = [{"url": f"{receiver.url}/science", "kinds": ["new_cluster"]}, {"url": f"{receiver.url}/all"}]
    settings = alert_settings(webhooks=hooks)
    store_alerts(settings, alert("P1"), alert("S1", kind="shift"))
    with courier(settings) as running:
        running.drain(30)
    arrived = sorted((request.path, request.json["id"]) for request in receiver.requests)
    assert arrived == [("/all", "P1"), ("/all", "S1"), ("/science", "P1")]


def test_delivery_resumes_after_a_fault_of_the_store(receiver, courier, store_alerts, state, caplog):
    settings = alert_settings(webhooks=[{"url": receiver.url}])
    with courier(settings), Store(state) as store:
        letter = post(alert("P1"), 0, ["webhook-1"])
        store.apply(dict.fromkeys(letter, b"damaged"))
        eventually(lambda: "state is damaged" in caplog.text)
        store.apply(letter)
        assert ids(receiver.wait_for(1)) == ["P1"]


def test_letters_to_a_removed_hook_are_kept_and_shown(receiver, courier, store_alerts, metrics, caplog):
    settings = alert_settings(webhooks=[{"url": receiver.url, "name": "lims"}])
    store_alerts(settings, alert("P1"))
    with courier(alert_settings()):
        assert "hook lims, which is gone" in caplog.text
        assert value(metrics, "outbox_alerts", hook="lims") == 1
    with courier(settings):
        assert ids(receiver.wait_for(1)) == ["P1"]


def test_a_secret_address_reaches_no_log_metric_or_store(courier, store_alerts, state, metrics, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with Receiver(listening=False) as receiver:
        monkeypatch.setenv("HOOK", receiver.url.replace("//", "//user:s3cret@") + "/s3cret?key=s3cret")
        settings = alert_settings(slack=[{"url_env": "HOOK"}])
        store_alerts(settings, alert())
        receiver.replies.append((301, {"Location": f"{receiver.url}/s3cret/"}))
        with courier(settings) as running:
            eventually(lambda: "refused" in caplog.text)
            receiver.listen()
            assert running.drain(30) == 0
    assert receiver.requests[-1].path == "/s3cret?key=s3cret"
    assert "HTTP 301" in caplog.text
    assert "s3cret" not in caplog.text + str(list(metrics.registry.collect()))
    assert not any(b"s3cret" in file.read_bytes() for file in state.iterdir())


def test_a_stale_list_of_firing_alerts_revives_no_resolved_one(receiver, courier, store_alerts):
    settings = alert_settings(alertmanager=[{"url": receiver.url, "kinds": ["new_cluster"], "min_firing_seconds": 0}])
    store_alerts(settings, alert("P1", "resolved"))
    running = courier(settings)
    running.set_firing([alert("P1"), alert("P2"), alert("S1", kind="shift")])
    with running:
        batches = receiver.wait_for(2)
    assert [[sent["labels"]["alert_id"] for sent in batch] for batch in batches] == [["P1"], ["P2"]]


def test_an_alert_that_resolved_at_once_still_gets_past_alertmanagers_group_wait(
    receiver, courier, store_alerts, tmp_path
):
    with alertmanager(tmp_path / "alertmanager", receiver.url, group_wait="1s") as url:
        settings = alert_settings(alertmanager=[{"url": url, "min_firing_seconds": 3}])
        store_alerts(settings, alert("P1"), alert("P1", "resolved"), alert("P2"))
        with courier(settings) as running:
            assert running.drain(30) == 0
        told = [(each["commonLabels"]["alert_id"], each["status"]) for each in receiver.wait_for(3)]
    assert [*sorted(told[:2]), told[2]] == [("P1", "firing"), ("P2", "firing"), ("P1", "resolved")]


def test_through_alertmanager_an_alert_fires_survives_restarts_and_resolves(
    receiver, courier, store_alerts, state, tmp_path
):
    port = free_port()
    hook = {
        "url": f"http://127.0.0.1:{port}",
        "resend_seconds": 0.1,
        "min_firing_seconds": 0,
        "labels": {"site": "lab-2"},
    }
    settings = alert_settings(alertmanager=[hook], report_url=f"{receiver.url}/report")
    long_ago = msgspec.structs.replace(alert(), time="2001-01-01T00:00:00Z")
    with alertmanager(tmp_path / "first", receiver.url, port), courier(settings) as running:
        store_alerts(settings, long_ago)
        assert running.drain(30) == 0
        receiver.wait_for(1)
    with closing(Outbox(state)) as outbox:
        assert outbox.pending("alertmanager-1") == []

    with alertmanager(tmp_path / "second", receiver.url, port), courier(settings) as running:
        running.set_firing([alert(cells=999)])
        receiver.wait_for(2)
        store_alerts(settings, alert(status="resolved"))
        running.set_firing([])
        first, again, last = (notification["alerts"][0] for notification in receiver.wait_for(3))

    assert [first["status"], again["status"], last["status"]] == ["firing", "firing", "resolved"]
    assert first["fingerprint"] == again["fingerprint"] == last["fingerprint"]
    assert first["labels"] == {
        "alertname": "ClusterMonitorNewCluster",
        "alert_id": "P1",
        "kind": "new_cluster",
        "severity": "warning",
        "site": "lab-2",
    }
    assert first["generatorURL"] == f"{receiver.url}/report#P1"
    assert "Cells: 999" in again["annotations"]["description"]
