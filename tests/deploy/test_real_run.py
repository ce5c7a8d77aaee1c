"""What the Compose stack does, as local processes: Kafka, `run`, the demo's feed, Prometheus and Alertmanager."""

import json
import math
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pyarrow.parquet as pq
import pytest
import yaml

from tests.deploy.files import RULES, panel_queries
from tests.support.broker import free_port
from tests.support.prometheus import alertmanager, prometheus, query
from tests.support.receiver import Receiver, eventually

COMMAND = Path(sys.executable).with_name("cluster-monitor")


@pytest.fixture(scope="module", params=[1, 2], ids=["one process", "two replicas"])
def stack(request, broker, tmp_path_factory):
    """Everything still running, after the whole feed has been judged. A second replica starts with an empty disk."""
    folder = tmp_path_factory.mktemp("stack")
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(request.param)]

    def command(*arguments):
        done = subprocess.run([COMMAND, *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    with ExitStack() as running:
        webhook, behind_alertmanager = running.enter_context(Receiver()), running.enter_context(Receiver())
        manager = running.enter_context(alertmanager(folder / "alertmanager", behind_alertmanager.url))
        url = running.enter_context(prometheus(folder / "prometheus", addresses, [RULES]))
        kafka = {"bootstrap_servers": broker.address, "topic": broker.topic(4), "replicas": len(addresses) > 1}
        alerts = {"webhooks": [{"url": webhook.url}], "alertmanager": [{"url": manager, "min_firing_seconds": 5}]}
        command("demo", "--tables", ".")
        command("fit", "reference.parquet", "--state", "state-0")

        log = running.enter_context((folder / "run.log").open("w"))
        processes = []
        for n, address in enumerate(addresses):
            config = {"kafka": kafka, "alerts": alerts, "metrics": {"port": int(address.split(":")[1])}}
            (folder / f"{n}.yaml").write_text(yaml.safe_dump(config))
            run = [COMMAND, "run", "--state", f"state-{n}", "--config", f"{n}.yaml"]
            processes.append(running.enter_context(subprocess.Popen(run, cwd=folder, stdout=log, stderr=log)))
            running.callback(processes[-1].kill)

        def wait_until(expression):
            def holds():
                assert all(process.poll() is None for process in processes), (folder / "run.log").read_text()
                return query(url, expression)

            eventually(holds, 180)

        wait_until(f'sum(cluster_monitor_state{{state="idle"}}) == {len(addresses)}')
        wait_until("sum(cluster_monitor_tracker) == 1")
        command("publish", "feed.parquet", "--config", "0.yaml")
        wait_until(f"sum(cluster_monitor_cells_total) == {pq.read_metadata(folder / 'feed.parquet').num_rows}")
        yield SimpleNamespace(
            addresses=addresses,
            prometheus=url,
            webhook=webhook,
            behind_alertmanager=behind_alertmanager,
            command=command,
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
        lines = stack.command("history", "--state", "state-0", "--json").splitlines()
        return [line for line in lines if json.loads(line)["event"] == "alert"]

    stack.webhook.wait_for(1)
    assert eventually(lambda: stored() == [request.body.decode() for request in stack.webhook.requests])


def test_the_phenotype_passes_through_alertmanager_and_resolves(stack):
    fired = eventually(lambda: phenotype(stack.behind_alertmanager.accepted, "firing"))
    alert_id = fired["labels"]["alert_id"]
    assert fired["generatorURL"] in [f"http://{address}/report#{alert_id}" for address in stack.addresses]
    stack.command("dismiss", alert_id, "--state", "state-0")  # if it has not yet ended by itself
    resolved = eventually(lambda: phenotype(stack.behind_alertmanager.accepted, "resolved"))
    assert resolved["labels"] == fired["labels"]
