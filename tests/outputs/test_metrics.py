import math
import subprocess

import pytest
from prometheus_client import generate_latest

from monitor.events import ModelEvent
from monitor.outputs.health import Health
from monitor.outputs.instruments import Instruments
from tests.outputs.samples import alert, value, window
from tests.support.prometheus import program


def n_series(metrics):
    return sum(len(family.samples) for family in metrics.registry.collect())


def test_windows_are_counted(metrics):
    metrics.set_model(1, {"c1": "mitotic", "c2": "c2"})
    metrics.observe(window(n_new=24, findings=["new_cluster"], shares={"c1": 0.75, "gone": 0.25}, levels=[24, 176]))
    metrics.observe(window(n_a=1, n_new=0, judged=False))
    assert value(metrics, "cells_total") == 201
    assert value(metrics, "windows_total") == 2
    assert value(metrics, "small_windows_total") == 1
    assert value(metrics, "window_n_new") == 24
    assert value(metrics, "window_threshold_ratio_sum") == 2
    assert value(metrics, "gamma_cells_total", gamma="0.1-0.2") == 176
    assert [value(metrics, "findings_total", kind=kind) for kind in ("new_cluster", "mix")] == [1, 0]
    assert [value(metrics, "cluster_cells_total", cluster=c) for c in ("c1", "c2", "other")] == [150, 0, 50]


def test_a_renamed_cluster_keeps_its_count_and_a_retired_one_goes(metrics):
    metrics.set_model(1, {"c1": "c1", "c2": "c2"})
    metrics.observe(window(shares={"c1": 0.5, "c2": 0.5}))
    metrics.set_model(2, {"c1": "mitotic"})
    assert value(metrics, "cluster_cells_total", cluster="c1") == 100
    assert value(metrics, "cluster_info", cluster="c1", name="mitotic") == 1
    assert value(metrics, "cluster_info", cluster="c1", name="c1") is None
    assert value(metrics, "cluster_cells_total", cluster="c2") is None


def test_series_stay_bounded_over_1000_plates_and_200_reclusterings(metrics):
    firing, counts = [], []
    for version in range(200):
        clusters = {f"c{n}": f"name {version}" for n in range(version, 2 * version + 5)}
        metrics.set_model(version, clusters)
        metrics.observe(ModelEvent(model=version, status="adopted", cause=f"cause {version}"))
        firing.append(alert(f"P{version}", cells=version))
        metrics.observe(firing[-1])
        metrics.observe(alert(f"gone{version}", "resolved"))
        metrics.set_tracking(firing, n_candidates=version)
        for plate in range(5 * version, 5 * version + 5):
            metrics.observe(window(window=str(plate), plate=str(plate), shares=dict.fromkeys(clusters, 0.001)))
        counts.append(n_series(metrics))
    assert max(counts) == counts[100] == counts[-1] < 400


def test_a_phenotype_that_came_and_went_between_scrapes_still_shows(metrics):
    metrics.set_tracking([alert()], n_candidates=0)
    metrics.observe(alert(status="resolved", cells=150))
    metrics.set_tracking([], n_candidates=0)
    assert value(metrics, "phenotype_cells", phenotype="P1", status="firing") is None
    assert value(metrics, "phenotype_cells", phenotype="P1", status="resolved") == 150


def test_a_replica_that_stops_tracking_drops_what_the_tracker_knows(metrics):
    metrics.observe(window())
    metrics.set_tracking([alert()], n_candidates=4)
    assert value(metrics, "phenotype_cells", phenotype="P1", status="firing") == 120
    metrics.stop_tracking()
    assert value(metrics, "phenotype_cells", phenotype="P1", status="firing") is None
    assert value(metrics, "candidates") == value(metrics, "firing_alerts", kind="new_cluster") == 0
    assert math.isnan(value(metrics, "window_n_new"))
    assert value(metrics, "cells_total") == 200


def test_promtool_accepts_the_exposition(metrics):
    metrics.set_model(1, {"c1": 'odd "name" \\ on\ntwo lines'})
    metrics.deliveries.add_hook("webhook-1")
    command = [program("promtool"), "check", "metrics"]
    checked = subprocess.run(command, input=generate_latest(metrics.registry), capture_output=True)
    assert checked.returncode == 0, checked.stderr


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def health(clock):
    health = Health(Instruments(), stuck_after=300, clock=clock)
    assert health.state() == "starting"
    health.set_source(True)
    health.read(messages=1, cells=10, rejected=0)
    assert health.state() == "working"
    return health


def turn(health, clock, seconds, lag=0, messages=0):
    for _ in range(seconds):
        clock.now += 1
        health.beat()
        health.set_lag(lag)
        health.read(messages=messages, cells=messages, rejected=0)


def test_no_input_is_idle_and_input_after_a_long_pause_is_not_stuck(health, clock):
    turn(health, clock, 1000)
    assert health.state() == "idle"
    turn(health, clock, 1, lag=50)
    assert health.state() == "idle"


def test_a_loop_that_does_not_turn_is_stuck(health, clock):
    clock.now += 301
    assert health.state() == "stuck"


def test_lag_is_stuck_only_if_nothing_is_read(health, clock):
    turn(health, clock, 1000, lag=50, messages=1)
    assert health.state() == "working"
    turn(health, clock, 302, lag=50)
    assert health.state() == "stuck"


def test_an_outage_is_never_stuck(health, clock):
    turn(health, clock, 1, lag=50)
    health.set_source(False)
    turn(health, clock, 1000, lag=50)
    assert health.state() == "source_down"
    health.set_source(True)
    assert health.state() == "idle"


def test_rejecting_means_that_nothing_gets_through(health):
    health.read(messages=100, cells=1, rejected=99)
    assert health.state() == "working"
    health.read(messages=10, cells=0, rejected=10)
    assert health.state() == "rejecting"
    health.read(messages=1, cells=1, rejected=0)
    assert health.state() == "working"
