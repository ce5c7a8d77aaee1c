"""Reclustering and the scientist's decisions: ids last, and nothing becomes normal unseen."""

import numpy as np
import pytest
from msgspec.structs import replace

from monitor.events import ModelEvent
from monitor.tracking import learning
from monitor.tracking.curation import CannotDecide
from monitor.tracking.decisions import AcceptShift, Dismiss, Merge, Name, Rollback
from tests.support.lab import Culture, Lab, fitted, real_cells, some_of

RARE, NEW, OTHER = Culture.RARE, Culture.NEW, Culture.OTHER


@pytest.fixture
def lab(model):
    return Lab(model, every_windows=1000)


def feed(lab, culture, n_windows, counts=None):
    return [lab.see(culture.well(300, counts)) for _ in range(n_windows)]


def names(lab):
    return {cluster.id: cluster.name for cluster in lab.model.clusters}


def test_two_phenotypes_in_turn_become_two_clusters(lab, culture):
    feed(lab, culture, 8, {NEW: 20})
    feed(lab, culture, 8, {NEW: 20, OTHER: 20})
    assert [alert.id for alert in lab.alerts()] == lab.discovered() == ["new-1", "new-2"]
    kinds = culture.kinds(600, {NEW: 60, OTHER: 90})
    judgement = lab.judge(culture.well(kinds=kinds))
    assert not judgement.verdict.event.new_cluster
    assert (judgement.cluster == np.where(kinds > RARE, kinds - 1, kinds)).mean() > 0.98
    assert judgement.verdict.event.shares["new-2"] == pytest.approx(0.15, abs=0.01)


def test_a_real_class_is_not_taken_for_its_neighbour_that_came_before(shared):
    x, about = real_cells(shared / "data" / "pendigits.parquet")
    labels, rng = about["label"].to_numpy(), np.random.default_rng(0)
    known = rng.permutation(np.flatnonzero(~np.isin(labels, ["4", "6"])))
    lab = Lab(fitted(x[known[:3000]], some_of(labels[known[:3000]], rng)), enabled=True)
    arriving = np.vstack([rng.permutation(x[labels == digit])[:200] for digit in "46"])
    for cells in zip(np.split(arriving, 16), np.split(x[known[3000:5000]], 16), strict=True):
        lab.see(np.vstack(cells))
    assert [alert.id for alert in lab.alerts()] == lab.discovered() == ["new-1", "new-2"]


def test_a_class_that_creeps_in_alerts_once(model, culture):
    lab = Lab(model, every_windows=20)
    for i in range(100):
        lab.see(culture.well(300, {NEW: culture.rng.binomial(300, 0.1 * i / 300)}))
    assert [alert.id for alert in lab.alerts()] == lab.discovered() == ["new-1"]


@pytest.mark.parametrize("labelled", [True, False])
def test_reclustering_a_quiet_stream_changes_no_id_and_no_label(culture, labelled):
    x, labels, wells = culture.reference(n_wells=6)
    lab = Lab(model := fitted(x, labels if labelled else None, wells), every_windows=10)
    feed(lab, culture, 60)
    assert [(event.status, event.changes) for event in lab.events] == [("adopted", [])] * 6
    assert names(lab) == names(Lab(model))
    assert (lab.model.reference.clusters == model.reference.labels)[model.reference.labels >= 0].all()


def test_swapped_channels_are_reported_and_never_learned(model, culture):
    lab = Lab(model, every_windows=10)
    events = [lab.see(np.roll(culture.well(), 10, axis=1)) for _ in range(35)]
    assert all(event.findings for event in events)
    assert lab.model.version > 3 and not lab.discovered()
    assert lab.tracker.firing()


def test_a_shift_stays_reported_until_a_person_accepts_it(model, culture):
    lab = Lab(model, every_windows=10)
    with pytest.raises(CannotDecide, match="no shift"):
        lab.decide(AcceptShift())
    assert all("shift" in lab.see(culture.well() + 0.5).findings for _ in range(25))
    lab.decide(AcceptShift())
    assert sum(bool(lab.see(culture.well() + 0.5).findings) for _ in range(20)) <= 1
    assert len(lab.alerts("shift")) == len(lab.alerts("shift", "resolved")) == 1
    assert lab.see(culture.well(300, {NEW: 30}) + 0.5).new_cluster


def test_names_survive_and_ids_are_never_reused(lab, culture):
    feed(lab, culture, 4, {NEW: 25})
    lab.decide(Name("new-1", "giant"))
    lab.decide(Name("0", "interphase"))
    lab.decide(Merge(("c2", "giant")))
    feed(lab, culture, 5, {OTHER: 25})
    lab.recluster()
    assert names(lab) == {"c1": "interphase", "c2": "1", "c3": "2", "new-2": "new-2"}
    assert any("new-1 was merged into c2." in e.changes for e in lab.events if isinstance(e, ModelEvent))
    assert not any(event.new_cluster for event in feed(lab, culture, 5, {NEW: 25}))
    assert len(lab.alerts()) == 2


def test_a_dismissed_artefact_resolves_and_does_not_alert_again(lab, culture):
    feed(lab, culture, 2, {NEW: 12})
    lab.decide(Dismiss("new-1"))
    events = feed(lab, culture, 10, {NEW: 25})
    assert len(lab.alerts()) == len(lab.alerts(status="resolved")) == 1
    assert not any(event.phenotypes for event in events) and not events[-1].new_cluster


def test_a_rollback_forgets_a_cluster_but_not_its_alert(lab, culture):
    feed(lab, culture, 4, {NEW: 25})
    version = lab.model.version
    lab.decide(Rollback(1))
    events = feed(lab, culture, 4, {NEW: 25})
    assert (lab.model.version, lab.discovered(), len(lab.alerts())) == (version + 1, [], 1)
    assert all(event.new_cluster and "new-1" in event.phenotypes for event in events)


@pytest.mark.parametrize(
    ("decision", "said"),
    [(Name("c9", "x"), "no cluster"), (Name("c1", "2"), "already called"), (Dismiss("c1"), "part of the reference")],
)
def test_a_decision_that_cannot_apply_says_why(lab, decision, said):
    with pytest.raises(CannotDecide, match=said):
        lab.decide(decision)
    assert lab.model.version == 1


def test_a_kind_too_rare_for_an_id_is_split_off_once_the_stream_shows_it(culture):
    x, labels, wells = culture.reference()
    rows = culture.rng.choice(len(x), 9, replace=False)
    x[rows], labels[rows] = culture.of([RARE] * 9), None
    lab = Lab(fitted(x, labels, wells))
    assert len(lab.model.clusters) == 3
    lesson = replace(lab.tracker.lesson("a test"), stream=culture.well(300, {RARE: 60}).astype(np.float32))
    proposal = learning.learn(lesson)
    assert [change[:18] for change in proposal.changes] == ["c4 was split from "]
    assert (proposal.model.reference.clusters[rows] == 3).all()


def test_a_model_that_classifies_worse_or_fails_does_not_take_over(lab, culture):
    lesson, reference = lab.tracker.lesson("a test"), lab.model.reference
    twins = {"twin": culture.of([0] * 6000).astype(np.float32)}
    (refusal,) = lab.tracker.adopt(replace(learning.learn(replace(lesson, phenotypes=twins)), offered={}))
    assert (refusal.status, refusal.model) == ("refused", 1)
    assert "of the labelled cells rightly" in refusal.changes[0]
    (failure,) = lab.tracker.adopt(learning.learn(replace(lesson, stream=reference.x[:5, :3])))
    assert (failure.status, failure.changes[0][:19]) == ("refused", "Reclustering failed")
