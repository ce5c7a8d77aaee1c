"""Real Prometheus and Alertmanager processes on 127.0.0.1."""

import shutil
import subprocess
from contextlib import contextmanager

import httpx
import pytest
import yaml

from tests.support.broker import free_port
from tests.support.receiver import eventually


def program(*names):
    """The path of the first of these that is installed. Skips the test if none is."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"{names[0]} is not installed; docs/deploy.md says where to get it")


@contextmanager
def _running(command, config, folder, port):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yml").write_text(yaml.safe_dump(config))
    command = [*command, "--config.file=config.yml", f"--web.listen-address=127.0.0.1:{port}"]
    url = f"http://127.0.0.1:{port}"
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process:

        def ready():
            assert process.poll() is None, (folder / "log").read_text()
            try:
                return httpx.get(f"{url}/-/ready").is_success
            except httpx.TransportError:
                return False

        try:
            eventually(ready, 60)
            yield url
        finally:
            process.kill()


def alertmanager(folder, receiver_url, port=None, group_wait="0s"):
    """Runs an Alertmanager that passes every change on to the receiver. Yields its address."""
    config = {
        "route": {"receiver": "test", "group_by": ["..."], "group_wait": group_wait, "group_interval": "1s"},
        "receivers": [{"name": "test", "webhook_configs": [{"url": receiver_url, "send_resolved": True}]}],
    }
    command = [program("prometheus-alertmanager", "alertmanager"), "--storage.path=data", "--cluster.listen-address="]
    return _running(command, config, folder, port or free_port())


def prometheus(folder, monitor_urls, rule_files=()):
    """Runs a Prometheus that scrapes the monitors four times a second. Yields its address."""
    targets = [url.removeprefix("http://") for url in monitor_urls]
    config = {
        "global": {"scrape_interval": "250ms", "evaluation_interval": "1s"},
        "rule_files": [str(path) for path in rule_files],
        "scrape_configs": [{"job_name": "cluster-monitor", "static_configs": [{"targets": targets}]}],
    }
    return _running([program("prometheus"), "--storage.tsdb.path=data"], config, folder, free_port())


def query(url, expression):
    """The instant query's series, as (labels, value)."""
    reply = httpx.get(f"{url}/api/v1/query", params={"query": expression}).json()
    assert reply["status"] == "success", (expression, reply)
    return [(series["metric"], float(series["value"][1])) for series in reply["data"]["result"]]
