"""What the Compose stack does, as local processes: Kafka, `run`, the demo's feed, Prometheus and Alertmanager."""

import json
import math
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pyarrow.parquet as pq
import pytest

from tests.deploy.files import RULES, panel_queries
from tests.support.command import Service, command
from tests.support.prometheus import alertmanager, prometheus, query
from tests.support.receiver import Receiver, eventually


@pytest.fixture(scope="module", params=[1, 2], ids=["one process", "two replicas"])
def stack(request, broker, tmp_path_factory):
    """Everything still running, after the whole feed has been judged. A second replica starts with an empty disk."""
    folder, n_replicas = tmp_path_factory.mktemp("stack"), request.param
    with ExitStack() as running:
        webhook, behind_alertmanager = running.enter_context(Receiver()), running.enter_context(Receiver())
        manager = running.enter_context(alertmanager(folder / "alertmanager", behind_alertmanager.url))
        kafka = {"bootstrap_servers": broker.address, "topic": broker.topic(4), "replicas": n_replicas > 1}
        alerts = {"webhooks": [{"url": webhook.url}], "alertmanager": [{"url": manager, "min_firing_seconds": 5}]}
        command("demo", "--tables", folder)
        command("fit", folder / "reference.parquet", "--state", folder / "state-0")

        states = [folder / f"state-{n}" for n in range(n_replicas)]
        services = [running.enter_context(Service(state, kafka=kafka, alerts=alerts)) for state in states]
        addresses = [f"127.0.0.1:{service.port}" for service in services]
        url = running.enter_context(prometheus(folder / "prometheus", addresses, [RULES]))

        def wait_until(expression):
            services[0].until(lambda: query(url, expression), 180)

        wait_until(f'sum(cluster_monitor_state{{state="idle"}}) == {n_replicas}')
        wait_until("sum(cluster_monitor_tracker) == 1")
        command("publish", folder / "feed.parquet", "--config", services[0].config)
        wait_until(f"sum(cluster_monitor_cells_total) == {pq.read_metadata(folder / 'feed.parquet').num_rows}")
        yield SimpleNamespace(
            addresses=addresses,
            prometheus=url,
            webhook=webhook,
            behind_alertmanager=behind_alertmanager,
            state=states[0],
        )


def phenotype(notifications, status):
    alerts = (alert for notification in notifications for alert in notification["alerts"])
    return next((a for a in alerts if a["labels"]["kind"] == "new_cluster" and a["status"] == status), None)


def test_every_panel_has_data(stack):
    def has_data(expression):
        return any(math.isfinite(number) for _, number in query(stack.prometheus, expression))

    assert [title for title, expression in panel_queries() if not has_data(expression)] == []


def test_every_rule_evaluates_and_a_healthy_run_meets_none(stack):
    def rules():
        return httpx.get(f"{stack.prometheus}/api/v1/rules").json()["data"]["groups"][0]["rules"]

    assert eventually(lambda: all(rule["health"] == "ok" and not rule["alerts"] for rule in rules()))


def test_a_webhook_gets_each_alert_byte_for_byte_as_in_the_history(stack):
    def stored():
        lines = command("history", "--state", stack.state, "--json").stdout.splitlines()
        return [line for line in lines if json.loads(line)["event"] == "alert"]

    stack.webhook.wait_for(1)
    assert eventually(lambda: stored() == [request.body.decode() for request in stack.webhook.requests])


def test_the_phenotype_passes_through_alertmanager_and_resolves(stack):
    fired = eventually(lambda: phenotype(stack.behind_alertmanager.accepted, "firing"))
    alert_id = fired["labels"]["alert_id"]
    assert fired["generatorURL"] in [f"http://{address}/report#{alert_id}" for address in stack.addresses]
    command("dismiss", alert_id, "--state", stack.state)  # if it has not yet ended by itself
    resolved = eventually(lambda: phenotype(stack.behind_alertmanager.accepted, "resolved"))
    assert resolved["labels"] == fired["labels"]
