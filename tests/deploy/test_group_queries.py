"""The dashboards' arithmetic over a group, on a real Prometheus that scrapes three listeners."""

from collections import defaultdict
from contextlib import ExitStack

import pytest

from monitor.outputs.metrics import Metrics
from monitor.outputs.server import serve
from monitor.outputs.settings import MetricsSettings
from tests.deploy.files import panel_queries
from tests.outputs.samples import alert, window
from tests.support.prometheus import prometheus, query
from tests.support.receiver import eventually


def test_panels_add_up_over_replicas_after_the_tracker_has_moved(tmp_path):
    settings = MetricsSettings(port=0)
    former, tracker, _ = replicas = [Metrics(settings) for _ in range(3)]
    for replica in replicas:
        replica.set_model(2, {"c1": "mitotic", "c2": "interphase"})
        replica.health.set_source(True)
        replica.health.set_lag(10)
        replica.health.read(messages=1, cells=200, rejected=0)
        replica.deliveries.add_hook("webhook-1")

    with ExitStack() as stack:
        urls = [stack.enter_context(serve(settings, replica, str)).url for replica in replicas]
        url = stack.enter_context(prometheus(tmp_path, urls))
        eventually(lambda: query(url, "count(cluster_monitor_cells_total) == 3"))
        for replica, n_new in ((former, 99), (tracker, 5)):
            replica.set_tracking([alert("P1", cells=n_new), alert("S1", kind="shift")], n_candidates=4)
            replica.observe(window(n_new=n_new, shares={"c1": 0.25, "c2": 0.75}, levels=[50, 150]))
        former.stop_tracking()
        eventually(lambda: query(url, "sum(cluster_monitor_cells_total offset 1s) == 400"))

        shown = defaultdict(list)
        for title, expression in panel_queries():
            series = query(url, expression)
            assert series, expression
            shown[title] += [number for _, number in series]

    assert shown["Replicas by state"] == [3]
    assert shown["Lag"] == [30]
    assert shown["Trackers"] == shown["New phenotypes"] == shown["Other alerts"] == [1]
    assert shown["Candidates"] == [4]
    assert shown["Cells of each new phenotype"] == [5]
    assert shown["N_new against N_th"] == [5, 12, 2.5]
    assert sorted(shown["Cluster shares"]) == pytest.approx([0.25, 0.75], abs=0.05)
    assert sum(shown["Distribution of gamma"]) == pytest.approx(1, abs=0.05)
