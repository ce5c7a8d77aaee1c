"""The deployment files, checked by the programs that read them. No container is started and no cluster is contacted."""

import json
import re
import subprocess

import pytest
import yaml

from monitor.config import load
from monitor.outputs.metrics import Metrics
from monitor.outputs.settings import DEFAULT_PORT, MetricsSettings
from tests.deploy.files import DEPLOY, ROOT, RULES, panel_queries
from tests.support.prometheus import program


def run(name, *arguments):
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def metric_names(text):
    return {name.removesuffix("_bucket") for name in re.findall(r"cluster_monitor_\w+", text)}


def test_promtool_passes_the_configuration_the_rules_and_their_tests():
    assert "rules found" in run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    assert "SUCCESS" in run("promtool", "test", "rules", RULES.with_suffix(".test.yaml"))


def test_every_rule_is_tested_and_in_the_runbook():
    rules = {rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
    tests = yaml.safe_load(RULES.with_suffix(".test.yaml").read_text())["tests"]
    assert rules == {case["alertname"] for test in tests for case in test.get("alert_rule_test", [])}
    assert rules == set(re.findall(r"ClusterMonitor\w+", (ROOT / "docs/runbook.md").read_text()))


def test_the_docs_list_every_metric_and_queries_use_no_other():
    families = Metrics(MetricsSettings()).registry.collect()
    declared = metric_names(" ".join(family.name + "_total" * (family.type == "counter") for family in families))
    listed = re.findall(r"^\| `(\w+)` \| (?:counter|gauge|histogram)", (ROOT / "docs/metrics.md").read_text(), re.M)
    assert declared == {f"cluster_monitor_{name}" for name in listed}
    assert metric_names(RULES.read_text() + str(list(panel_queries()))) <= declared


@pytest.mark.parametrize(("label", "receiver"), [("alert_id=P1", "scientist"), ("job=cluster-monitor", "operator")])
def test_alertmanager_routes_findings_and_faults_apart(label, receiver):
    config = DEPLOY / "compose/alertmanager.yaml"
    assert run("amtool", "config", "routes", "test", f"--config.file={config}", label).strip() == receiver


@pytest.mark.parametrize("path", ["compose/monitor.yaml", "kubernetes/common/monitor.yaml"])
def test_the_monitor_accepts_its_configuration(path):
    assert load(DEPLOY / path).alerts.hooks_for("new_cluster") == ["alertmanager-1"]


def test_the_image_runs_as_a_user_and_copies_files_that_exist():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", dockerfile, re.M) == ["10001:10001"]
    assert f"EXPOSE {DEFAULT_PORT}" in dockerfile
    for source in " ".join(re.findall(r"^COPY (?!--from)(.*) \S+$", dockerfile, re.M)).split():
        assert (ROOT / source).exists()
        assert f"!{source}" in (DEPLOY / "Dockerfile.dockerignore").read_text().split()


def test_compose_validates_mounts_what_exists_and_publishes_on_loopback():
    stack = json.loads(run("docker-compose", "-f", DEPLOY / "compose/compose.yaml", "config", "--format", "json"))
    for service in stack["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all((ROOT / mount["source"]).exists() for mount in service["volumes"] if mount["type"] == "bind")


@pytest.mark.parametrize(("step", "kind"), [("fit", "Job"), ("run", "StatefulSet")])
def test_kubernetes_manifests_validate(step, kind, tmp_path):
    manifest = tmp_path / "manifest.yaml"
    manifest.write_text(run("kubectl", "kustomize", DEPLOY / "kubernetes" / step))
    objects = {each["kind"]: each for each in yaml.safe_load_all(manifest.read_text())}
    assert run("kubernetes-validate", "--strict", manifest).count("passed for resource") == len(objects)
    pod = objects[kind]["spec"]["template"]["spec"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert {"name": "config", "configMap": {"name": objects["ConfigMap"]["metadata"]["name"]}} in pod["volumes"]
