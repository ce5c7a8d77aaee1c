"""What a model is built from, and the Python interface."""

import numpy as np
import pytest

from monitor import Detector, MonitorError
from monitor.detection.null import Null
from monitor.simulation import Screen
from monitor.state.codec import encode
from tests.support.lab import Culture, Lab, fitted

RARE, NEW = Culture.RARE, Culture.NEW


def test_a_seed_decides_the_model(model):
    assert encode(fitted(*Culture().reference())) == encode(model) != encode(fitted(*Culture().reference(), seed=1))


@pytest.mark.parametrize("labelled", [True, False])
def test_a_reference_may_have_all_its_labels_or_none(culture, labelled):
    kinds = np.sort(culture.kinds(2000))
    lab = Lab(fitted(culture.of(kinds), kinds if labelled else None))
    assert sorted(cluster.cells for cluster in lab.model.clusters) == pytest.approx(np.bincount(kinds)[::-1], abs=10)
    assert [lab.see(culture.of(culture.kinds(300, {NEW: n}))).new_cluster for n in (0, 15)] == [False, True]


def test_two_hundred_cells_are_enough(culture):
    lab = Lab(fitted(culture.well(200)))
    assert sum(lab.see(culture.well(100)).new_cluster for _ in range(50)) <= 2
    assert lab.see(culture.well(100, {NEW: 25})).new_cluster


def test_a_large_reference_is_sampled_and_keeps_its_rare_class(culture):
    kinds = culture.rng.permutation(culture.kinds(200_000, {RARE: 12}))
    model = fitted(culture.of(kinds), kinds)
    assert (model.quality.n_cells, model.clusters[RARE].cells) == (200_000, 12)
    assert len(model.reference.x) <= 60_000
    assert not Lab(model).see(culture.of(culture.kinds(1000, {RARE: 100}))).new_cluster


def test_fit_measures_its_false_alarms_and_its_reach(model):
    assert model.quality.false_alarm_rate < 0.04
    assert 4 <= model.quality.smallest_group <= 12


def test_a_null_has_its_rate_at_every_size():
    rng, sizes = np.random.default_rng(0), np.repeat([30, 300], 20_000)
    statistics = rng.gumbel(size=(len(sizes), 1)) * np.log(sizes)[:, None]
    null = Null.fit(statistics, sizes, n_folds=10_000, least_sd=np.zeros(1), rate=0.01)
    assert (statistics > null.limits.at(sizes)).reshape(2, -1).mean(axis=1) == pytest.approx([0.01, 0.01], abs=0.002)
    assert null.p_values(np.zeros(1), 100) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        (np.random.default_rng(0).random((199, 3)), "199 cells and needs at least 200"),
        (np.ones((500, 3)), "No feature varies"),
        (np.random.default_rng(0).random((150, 3)).repeat(2, axis=0), "150 distinct cells"),
        (np.ones(500), "one row a cell"),
    ],
)
def test_a_useless_reference_is_refused_in_one_line(reference, said):
    with pytest.raises(MonitorError, match=said):
        Detector().fit(reference)


def test_columns_are_matched_by_name():
    screen = Screen(seed=0)
    detector, well = Detector().fit(screen.reference(8, 200)), screen.well("P1", "A01", new={"apoptotic": 0.1})
    shuffled = well.select(well.column_names[::-1]).append_column("Extra", well[screen.features[0]]).to_pandas()
    np.testing.assert_array_equal(detector.test(well).gamma, detector.test(shuffled).gamma)
    with pytest.raises(MonitorError, match=screen.features[3]):
        detector.test(well.drop_columns(screen.features[3]))


def test_the_papers_own_test_is_a_setting(culture):
    x, labels, _ = culture.reference(n_wells=2)
    detector = Detector(method="paper", members={"kinds": ["kmeans"], "n_members": 5}).fit(x, labels)
    result = detector.test(culture.well(100, {NEW: 50}))
    assert result.new_cluster and result.n_new == (result.gamma < result.gamma_th).sum() >= 50
    assert result.n_expected == pytest.approx(100 * detector.model.paper.n_b / detector.model.paper.n_u, abs=1e-3)


def test_a_misspelt_setting_is_named():
    with pytest.raises(MonitorError, match="sed"):
        Detector(sed=1)
