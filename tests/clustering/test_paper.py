import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from monitor.clustering.paper import Baseline, fit_baseline, judge_window
from monitor.clustering.settings import Recipe
from monitor.errors import MonitorError

# Cells sit on at most two points, which every member tells apart, so each level is known.
RECIPE = Recipe(kinds=("kmeans", "agglomerative"), n_members=4)
KNOWN, OTHER = [0.0, 0.0], [9.0, 9.0]
X = np.array([KNOWN] * 10 + [OTHER] * 2)
Y = np.array([3] * 4 + [-1] * 8)
BASELINE = Baseline(gamma_th=0.25, n_b=2, n_u=8)


def test_the_baseline_counts_unlabelled_cells_below_the_threshold():
    assert fit_baseline(X, Y, 0.25, RECIPE) == BASELINE


@pytest.mark.parametrize(("n_other", "fires"), [(1, False), (2, True), (8, True)])
def test_a_window_fires_from_n_th_upwards(n_other, fires):
    outcome = judge_window([OTHER] * n_other + [KNOWN] * (8 - n_other), X, Y, BASELINE, RECIPE)
    assert_allclose(outcome.gamma, [0] * n_other + [1] * (8 - n_other))
    assert_array_equal(outcome.labels, [-1] * n_other + [3] * (8 - n_other))
    assert (outcome.n_new, outcome.n_th, outcome.new_cluster) == (n_other, 2, fires)


def test_the_rerun_gives_an_unseen_class_clusters_of_its_own():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 4)), np.tile([0, -1], 100)
    outcome = judge_window(rng.normal(30, size=(25, 4)), x, y, fit_baseline(x, y, 0.1, RECIPE), RECIPE)
    assert outcome.n_new == 25


@pytest.mark.parametrize(
    ("y", "eta", "message"),
    [(Y, 0, "eta"), (Y[1:], 0.2, "11 entries"), (np.zeros(12), 0.2, "both"), (np.full(12, -1), 0.2, "both")],
)
def test_a_bad_reference_is_named(y, eta, message):
    with pytest.raises(MonitorError, match=message):
        fit_baseline(X, y, eta, RECIPE)


def test_a_window_needs_the_features_of_the_reference():
    with pytest.raises(MonitorError, match="3 features"):
        judge_window(np.zeros((5, 3)), X, Y, BASELINE, RECIPE)
