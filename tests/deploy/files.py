"""What deploy/ holds."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus/rules.yaml"


def panel_queries():
    """Every query of every dashboard, as (panel title, PromQL), with Grafana's variables filled in."""
    variables = {"$job": "cluster-monitor", "$__rate_interval": "5m", "$__range": "5m"}
    for path in sorted(DEPLOY.glob("grafana/dashboards/*.json")):
        text = path.read_text()
        for variable, value in variables.items():
            text = text.replace(variable, value)
        for panel in json.loads(text)["panels"]:
            for target in panel["targets"]:
                yield panel["title"], target["expr"]
