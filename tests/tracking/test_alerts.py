"""Evidence across windows: one alert for each phenotype, and none for anything else."""

import numpy as np
import pytest

from monitor.state.codec import decode, encode
from monitor.tracking.state import Part
from monitor.tracking.tracker import Tracker
from tests.support.lab import Culture, Lab

NEW, OTHER = Culture.NEW, Culture.OTHER


def test_three_cells_a_window_add_up_to_one_alert(lab, culture):
    events = [lab.see(culture.well(300, {NEW: 3})) for _ in range(40)]
    assert [alert.id for alert in lab.alerts()] == ["new-1"]
    assert sum(event.new_cluster for event in events) < len(events) / 2
    assert events[-1].phenotypes == {"new-1": 3}


def test_a_corrected_plate_still_shows_five_cells_a_window(lab, culture):
    gain = culture.rng.uniform(1, 1.5, 20)
    for i in range(28):
        lab.see(culture.well(300, {NEW: 5 * (i >= 8)}) * gain + 0.5, control=i < 8)
    assert [alert.evidence.in_controls for alert in lab.alerts()] == [False]


@pytest.mark.parametrize("together", [True, False])
def test_two_phenotypes_give_two_alerts(lab, culture, together):
    for i in range(20):
        lab.see(culture.well(300, {NEW: 12, OTHER: 12 * (together or i >= 10)}))
    assert [alert.id for alert in lab.alerts()] == ["new-1", "new-2"]


def test_an_alert_resolves_when_its_cells_stop_and_they_are_not_new_again(lab, culture):
    for n in [12] * 4 + [0] * 29:
        lab.see(culture.well(300, {NEW: n}))
    assert [event.status for event in lab.events] == ["firing"]
    for n in [0] + [40] * 4:
        event = lab.see(culture.well(300, {NEW: n}))
    assert [(event.id, event.status) for event in lab.events] == [("new-1", "firing"), ("new-1", "resolved")]
    assert event.phenotypes["new-1"] == pytest.approx(40, abs=2)


def test_the_same_cells_in_every_frame_do_not_confirm_themselves(lab, culture):
    cells = culture.well(300, {NEW: 10})
    for frame in range(24):
        lab.see(cells + culture.rng.normal(0, 0.2, cells.shape), well="A01", timepoint=str(frame))
    assert not lab.alerts()
    for well in ("A02", "A03"):
        lab.see(culture.well(300, {NEW: 10}), well=well)
    assert len(lab.alerts()) == 1


def test_an_alert_shows_whether_its_cells_are_spread(model, culture):
    one, many = Lab(model), Lab(model)
    one.see(culture.well(300, {NEW: 40}), well="A01", images=np.where(np.arange(300) < 75, "1", "2"))
    for well in "ABCDEFGH":
        many.see(culture.well(300, {NEW: 5}), well=well, images=(np.arange(300) % 4).astype(str))
    (single,), (spread,) = ([alert.evidence for alert in lab.alerts()] for lab in (one, many))
    assert (single.replicated, single.wells, single.images) == (False, {"A01": 40}, 1)
    assert spread.replicated and spread.images >= 3 * len(spread.wells) >= 6


def test_an_alert_says_what_sets_its_cells_apart(lab, culture):
    for i in range(8):
        lab.see(culture.well(), plate="P1", well=f"A{i}", control=True)
    kinds = culture.kinds(300, {1: 40})
    x = culture.well(kinds=kinds)
    x[:40, 3] -= 12
    event = lab.see(x, plate="P1", well="B01", control=False)
    evidence = lab.alerts()[0].evidence
    assert (evidence.first_seen, evidence.plates, evidence.in_controls) == (event.window, {"P1": 40}, False)
    assert (evidence.nearest_cluster, evidence.share) == ("1", 0.1333)
    assert evidence.features[0].feature == "feature 3"
    assert evidence.features[0].value - evidence.features[0].usual == pytest.approx(-12, abs=1)
    assert [example.well for example in evidence.examples] == ["B01"] * 4


def test_a_plate_offset_and_an_edge_gradient_raise_no_phenotype_and_hide_none(lab, culture):
    plate, edge = culture.rng.normal(0, 0.4, (2, 20))
    for i in range(96):
        lab.see(culture.well() + plate + edge * abs(i % 12 - 5.5) / 5.5)
    assert not lab.alerts()
    for _ in range(8):
        lab.see(culture.well(300, {NEW: 15}) + plate)
    assert len(lab.alerts()) == 1


def test_everyday_findings_alert_only_when_they_persist(lab, culture):
    for n in [150] * 12 + [0] * 16:
        lab.see(culture.well(300, {2: n}))
    assert not lab.events
    for n in [150] * 20 + [0] * 20:
        lab.see(culture.well(300, {2: n}))
    assert [(event.id, event.status) for event in lab.events] == [("mix-1", "firing"), ("mix-1", "resolved")]


def test_everyday_findings_alert_soon_in_control_wells(lab, culture):
    for i in range(3):
        lab.see(culture.well(60), well=f"A{i}", control=True)
    assert [alert.summary[:18] for alert in lab.alerts("cell_loss")] == ["Control wells show"]


def test_a_tracker_restored_after_every_window_says_the_same(model, culture):
    steady, restarted = Lab(model), Lab(model)
    for i in range(50):
        x = culture.well(300, {NEW: 4, OTHER: 10 * (i > 30), 2: 120 * (i % 9 == 8)})
        assert steady.see(x, control=i < 5) == restarted.see(x, control=i < 5)
        parts = decode(encode(restarted.tracker.parts()), dict[str, Part])
        restarted.tracker = Tracker(model, restarted.learning, dict(reversed(parts.items())))
    assert steady.events == restarted.events and len(steady.alerts()) == 2
