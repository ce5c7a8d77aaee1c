"""One window's verdict: the rule, the other findings, and bad data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.detection.profile import Profile
from tests.support.lab import Culture, Lab, fitted

NEW = Culture.NEW


@settings(max_examples=40, derandomize=True, deadline=None)
@given(n=st.integers(1, 900), share=st.floats(0, 1), offset=st.floats(-3, 3), n_copies=st.integers(0, 40))
def test_the_verdict_is_the_papers_rule_on_the_levels(model, n, share, offset, n_copies):
    x = Culture().well(n, {NEW: int(share**3 * n)}) + offset
    judgement = Lab(model).judge(np.vstack([x, x[:n_copies]]))
    event, gamma = judgement.verdict.event, judgement.gamma
    assert event.n_a == len(gamma) == n + min(n, n_copies)
    assert ((gamma > 0) & (gamma <= 1)).all()
    assert event.n_new == (gamma < event.gamma_th).sum()
    assert event.new_cluster == (event.n_new >= event.n_th) == ("new_cluster" in event.findings)
    assert event.new_cluster == judgement.is_new.any() == (event.p_value < 0.01)


def test_quiet_wells_fire_about_once_in_a_hundred(lab, culture):
    events = [lab.see(culture.well()) for _ in range(500)]
    assert sum(event.new_cluster for event in events) <= 10
    assert sum(bool(event.findings) for event in events) <= 20
    assert not lab.events


def test_the_new_cells_are_named_and_the_others_classified(lab, culture):
    kinds = culture.kinds(300, {NEW: 30})
    judgement = lab.judge(culture.well(kinds=kinds))
    assert judgement.verdict.event.findings == ["new_cluster"]
    assert (judgement.cluster == np.where(kinds == NEW, -1, kinds)).mean() > 0.98


def test_memory_order_changes_nothing(lab, culture):
    x = culture.well(300, {NEW: 10}).astype(np.float32)
    np.testing.assert_array_equal(lab.judge(x).gamma, lab.judge(np.asfortranarray(x)).gamma)


def test_an_enriched_known_class_is_a_mix(lab, culture):
    event = lab.see(culture.well(300, {2: 150}))
    assert event.findings == ["mix"]
    assert event.shares["c3"] == pytest.approx(0.6, abs=0.05)


@pytest.mark.parametrize(("n", "judged"), [(60, True), (5, False)])
def test_a_well_with_few_cells_has_lost_them(lab, culture, n, judged):
    event = lab.see(culture.well(n), well="A01")
    assert (event.findings, event.judged) == (["cell_loss"], judged)


def test_a_constant_column_and_a_sparse_one_change_no_verdict(model, culture):
    def padded(x):
        return np.column_stack(
            [x, np.full(len(x), 7), culture.rng.exponential(size=len(x)) * (culture.rng.random(len(x)) < 0.1)]
        )

    x, labels, wells = Culture().reference()
    wider = Lab(fitted(padded(x), labels, wells))
    for n_new in [0, 20] * 8:
        x = culture.well(300, {NEW: n_new})
        assert wider.see(padded(x)).new_cluster == Lab(model).see(x).new_cluster == (n_new > 0)


def test_a_nan_and_an_inf_do_not_silence_a_cluster(lab, culture):
    x = culture.well(300, {NEW: 40})
    x[3, 1], x[200, 2] = np.nan, np.inf
    assert lab.see(x).findings == ["new_cluster"]
    assert len(lab.alerts()) == 1


def test_a_level_that_is_not_finite_is_an_error(model):
    with pytest.raises(ValueError, match="NaN"):
        model.thresholds.test(np.append(np.ones(99), np.nan), None, Profile(0, 0, 0, 0))


@pytest.mark.parametrize(("cells", "value"), [(slice(None), np.nan), (slice(90), np.nan), (slice(None), 0)])
def test_a_lost_channel_is_bad_data_and_no_phenotype(lab, culture, cells, value):
    for _ in range(20):
        x = culture.well()
        x[cells, :5] = value
        event = lab.see(x)
        assert "bad_data" in event.findings and not event.new_cluster
    assert "feature 0" in event.details["bad_data"]
    assert (len(lab.alerts("bad_data")), len(lab.alerts())) == (1, 0)


def test_copies_of_one_odd_cell_make_no_cluster(lab, culture):
    event = lab.see(np.vstack([culture.well(), culture.of([NEW]).repeat(50, axis=0)]))
    assert (event.n_a, event.findings) == (350, [])


def test_a_plates_controls_take_out_its_gain(lab, culture):
    gain = culture.rng.uniform(1, 2, 20)
    assert "shift" in lab.see(culture.well() * gain + 1, plate="P1").findings
    for _ in range(8):
        lab.see(culture.well() * gain + 1, plate="P2", control=True)
    events = [lab.see(culture.well(300, {NEW: n}) * gain + 1, plate="P2", control=False) for n in (0, 0, 0, 30)]
    assert [event.findings for event in events] == [[], [], [], ["new_cluster"]]


def test_a_phenotype_may_have_one_feature_at_its_floor_in_every_cell(culture):
    x, labels, wells = culture.reference()
    x[:, 0], cells = x[:, 0].clip(np.quantile(x[:, 0], 0.25)), culture.well(300, {NEW: 300})
    cells[:, 0] = x[:, 0].min()
    assert Lab(fitted(x, labels, wells)).see(cells).new_cluster
