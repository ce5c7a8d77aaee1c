from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import average, fcluster
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

import monitor
from monitor.clustering.hypergraph import collapse
from monitor.clustering.merging import average_linkage
from monitor.clustering.yacht import DEFAULT, MOST_VERTICES, PUBLISHED, fine_clusters, suggest_n_clusters


def members(class_sizes, noise=0.0, n_members=12):
    """Each member cuts every class in three at random, and misplaces a share `noise` of the cells."""
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(len(class_sizes)), class_sizes)
    shape = (len(truth), n_members)
    classes = np.where(rng.random(shape) < noise, rng.integers(len(class_sizes), size=shape), truth[:, None])
    return 3 * classes + rng.integers(3, size=shape), truth


@pytest.mark.parametrize("variant", [DEFAULT, replace(PUBLISHED, alpha=None)], ids=["default", "solver"])
def test_recovers_classes_that_every_member_gets_partly_wrong(variant):
    base, truth = members([200, 150, 100], noise=0.1)
    assert_array_equal(monitor.consensus(base // 3, 3, variant=variant), truth)


def test_the_published_method_recovers_classes_that_lie_apart():
    base, truth = members([200, 150, 100])
    assert_array_equal(monitor.consensus(base, 3, variant=PUBLISHED), truth)


def test_recovers_classes_that_every_member_splits_and_keeps_a_rare_one():
    base, truth = members([900, 500, 15])
    assert_array_equal(monitor.consensus(base, 3), truth)


def test_rows_beyond_the_solver_s_sample_are_labelled_too():
    base, truth = members([MOST_VERTICES, 10_000, 300], n_members=16)
    assert len(np.unique(base, axis=0)) > MOST_VERTICES
    assert_array_equal(monitor.consensus(base, 3), truth)


def test_fine_clusters_are_as_many_as_asked_and_none_spans_two_classes():
    base, truth = members([300, 200, 20])
    fine = fine_clusters(base, 12)
    assert set(fine) == set(range(12))
    assert len(set(zip(fine, truth, strict=True))) == 12


@pytest.mark.parametrize("class_sizes", [[400], [300, 100], [300, 200, 100, 50, 20]])
def test_suggests_the_number_of_distinct_classes(class_sizes):
    assert suggest_n_clusters(members(class_sizes, noise=0.02)[0]) == len(class_sizes)


def test_suggests_a_lone_member_s_own_count():
    assert suggest_n_clusters([[4], [4], [7], [9]]) == 3


def test_neither_the_order_of_cells_nor_the_size_of_labels_matters():
    rng = np.random.default_rng(1)
    base, order = rng.integers(5, size=(200, 6)), rng.permutation(200)
    moved = monitor.consensus(base[order] * 10**15 - 1, 4)
    assert adjusted_rand_score(monitor.consensus(base, 4)[order], moved) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_any_small_ensemble_gives_as_many_clusters_as_it_can(seed):
    rng = np.random.default_rng(seed)
    base = rng.integers(rng.integers(1, 6), size=(rng.integers(1, 60), rng.integers(1, 5)))
    n_clusters = rng.integers(1, 9)
    expected = set(range(min(n_clusters, len(np.unique(base, axis=0)))))
    assert set(monitor.consensus(base, n_clusters)) == expected
    assert set(fine_clusters(base, n_clusters)) == expected
    assert set(monitor.consensus(base, n_clusters, variant=PUBLISHED)) <= expected


def test_merging_is_average_linkage_over_cells():
    rng = np.random.default_rng(0)
    graph, vertex = collapse(np.repeat(rng.integers(4, size=(30, 8)), rng.integers(1, 6, size=30), axis=0))
    h = graph.h.toarray()[vertex]
    affinity = h * graph.affinities @ h.T
    distance = np.where(vertex[:, None] == vertex, 0, affinity.max() - affinity)
    expected = fcluster(average(squareform(distance, checks=False)), 5, "maxclust")
    assert adjusted_rand_score(expected, average_linkage(graph, np.arange(30), 5)[vertex]) == 1


@pytest.mark.parametrize(
    ("base", "n_clusters", "message"),
    [
        ([0, 1, 2], 2, "base_labels has shape"),
        ([[0.0, np.nan]], 2, "missing"),
        ([[0], [1]], 0, "n_clusters is 0"),
        ([[0], [1]], 2.5, "n_clusters is 2.5"),
        ([[0], [1]], None, "n_clusters is None"),
        (np.arange(7000)[:, None], 2, "limit is 6,000"),
    ],
)
def test_bad_input_is_named(base, n_clusters, message):
    with pytest.raises(monitor.MonitorError, match=message):
        monitor.consensus(base, n_clusters)


def test_beats_the_locally_weighted_baselines_on_the_public_pools(shared):
    scores = []
    for path in sorted((shared / "data" / "pools").glob("*.npz")):
        with np.load(path) as pool:
            members, truth = pool["members"], pool["gt"].ravel()
        for draw in range(3):
            base = members[:, np.random.default_rng(draw).choice(100, 20, replace=False)]
            scores.append(adjusted_rand_score(truth, monitor.consensus(base, len(set(truth)))))
    assert np.mean(scores) > 0.537
