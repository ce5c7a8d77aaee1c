import numpy as np
import pytest
from numpy.testing import assert_array_equal

from monitor.clustering.members import MOST_PAIRWISE, ensemble
from monitor.clustering.settings import Recipe
from monitor.errors import MonitorError

KINDS = ("kmeans", "agglomerative", "affinity")


def two_blobs(n_cells):
    truth = np.arange(n_cells) % 2
    return np.random.default_rng(0).normal(size=(n_cells, 6)) + 20 * truth[:, None], truth


@pytest.mark.parametrize(
    ("kind", "n_cells"), [*((kind, 120) for kind in KINDS), ("agglomerative", MOST_PAIRWISE + 500)]
)
def test_no_cluster_spans_two_distant_blobs(kind, n_cells):
    x, truth = two_blobs(n_cells)
    base = ensemble(x, Recipe(kinds=(kind,), n_members=2))
    assert base.shape == (n_cells, 2)
    for labels in base.T:
        assert not set(labels[truth == 0]) & set(labels[truth == 1])


def test_the_seed_decides_the_ensemble():
    x, _ = two_blobs(120)
    first, again, other = (ensemble(x, Recipe(kinds=KINDS, n_members=6, seed=seed)) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_cells", [1, 3, 30])
def test_identical_cells_share_a_cluster(n_cells):
    base = ensemble(np.ones((n_cells, 3)), Recipe(kinds=KINDS, n_members=3))
    assert (base == base[0]).all()


@pytest.mark.parametrize(
    ("x", "recipe", "message"),
    [
        ([[1.0, np.nan]], Recipe(), "missing"),
        ([["a", "b"]], Recipe(), "not a table of numbers"),
        ([1.0, 2.0], Recipe(), "shape"),
        ([[1.0]], Recipe(kinds=("dbscan",)), "kmeans, agglomerative, affinity"),
        ([[1.0]], Recipe(n_members=0), "one member or more"),
    ],
)
def test_bad_input_is_named(x, recipe, message):
    with pytest.raises(MonitorError, match=message):
        ensemble(x, recipe)
