"""The hypergraph and the solver, against their definitions written out with a row for every cell."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from monitor.clustering.hypergraph import Hypergraph, collapse
from monitor.clustering.labels import incidence
from monitor.clustering.solver import Problem, h_gradient, local_consensus, principal_start, solve, whiten


def noisy_members(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=(90, 1))
    return np.where(rng.random((90, 5)) < 0.2, rng.integers(4, size=(90, 5)), truth)


def plain(base):
    return Hypergraph(incidence(base), np.ones(len(base)), base.shape[1])


def test_weights_worked_by_hand():
    # The second member halves the first one's only cluster, which costs that cluster one bit.
    graph, _ = collapse(np.array([[0, 0], [0, 0], [0, 1], [0, 1]]))
    assert_array_equal(graph.overlaps, [[4, 2, 2], [2, 2, 0], [2, 0, 2]])
    assert_allclose(graph.weights, [np.exp(-1 / (0.4 * 2)), 1, 1])


def test_hyperedges_whose_walks_coincide_are_united():
    # Walks from the two halves both step to the whole, and are the same from then on. The last cell is on its own.
    graph, _ = collapse(np.array([[0, 0], [0, 1], [1, 2]]))
    assert_array_equal(graph.enhanced(0.95).h.toarray(), [[1, 0, 1, 1, 0], [1, 0, 1, 1, 0], [0, 1, 0, 0, 1]])


def test_a_hyperedge_that_meets_no_other_is_kept():
    graph, _ = collapse(np.array([[0], [1], [2]]))
    assert_array_equal(graph.enhanced(1.0).h.toarray(), np.eye(3))


def test_local_consensus_marks_the_largest_groups_and_the_last_of_a_tie():
    assert_array_equal(local_consensus(np.array([2.0, 5.0, 2.0, 1.0]), 2), [[0, 0], [1, 0], [0, 1], [0, 0]])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("residual", [0, 1], ids=["trace term alone", "both terms"])
def test_h_gradient_matches_finite_differences(seed, residual):
    rng = np.random.default_rng(seed)
    h, w = rng.uniform(0.1, 0.9, size=(9, 6)), rng.uniform(0.2, 1, size=6)
    rebuilt = h + residual * rng.normal(size=h.shape)
    f = np.linalg.qr(rng.normal(size=(9, 3))).Q

    def objective(h):
        degrees = h @ w
        g = h @ np.diag(w / h.sum(axis=0)) @ h.T / np.sqrt(np.outer(degrees, degrees))
        return ((h - rebuilt) ** 2).sum() + np.trace(f.T @ (np.eye(9) - g) @ f)

    nudges = 1e-6 * np.eye(h.size).reshape(-1, *h.shape)
    expected = [(objective(h + nudge) - objective(h - nudge)) / 2e-6 for nudge in nudges]
    assert_allclose(h_gradient(Problem(h, np.ones(9), w, f), h, rebuilt, f).ravel(), expected, atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("eta", [0, 0.05])
def test_the_collapsed_form_matches_the_plain_one(seed, eta):
    base = noisy_members(seed)
    small, vertex = collapse(base)
    assert len(small.sizes) < len(base)
    y = local_consensus(small.sizes, 3)

    def run(graph, y):
        graph = graph.enhanced(0.99)
        problem = Problem(graph.h, graph.sizes, graph.weights, y)
        z = solve(problem, np.eye(3, graph.h.shape[1]), eta, max_sweeps=51)
        return z, whiten(z, graph.sizes)

    (z, points), (plain_z, plain_points) = run(small, y), run(plain(base), y[vertex])
    assert_allclose(z[vertex], plain_z, atol=1e-9)
    assert_allclose(points[vertex] @ points[vertex].T, plain_points @ plain_points.T, atol=1e-7)


@pytest.fixture
def problem():
    graph, _ = collapse(noisy_members(0))
    return Problem(graph.h, graph.sizes, graph.weights, local_consensus(graph.sizes, 3))


def test_the_start_is_orthonormal_and_points_the_mean_along_one(problem):
    p = principal_start(problem, 4)
    mean = p @ (problem.sizes @ problem.h)
    assert_allclose(p @ p.T, np.eye(4), atol=1e-12)
    assert_allclose(mean / np.linalg.norm(mean), 0.5)


def test_the_z_step_solves_its_linear_system(problem):
    p = principal_start(problem, 3)
    mu, multiplier = 0.5, 1
    expected = np.linalg.solve(2 * np.eye(3) + mu, 2 * p @ problem.h.T + mu - multiplier)
    assert_allclose(solve(problem, p, eta=0, max_sweeps=1), expected.T)


@pytest.mark.parametrize("eta", [0, 0.05])
def test_the_multiplier_draws_each_cell_s_anchors_to_a_sum_of_one(problem, eta):
    p = principal_start(problem, 3)
    errors = [np.abs(solve(problem, p, eta, sweeps).sum(axis=1) - 1).max() for sweeps in (1, 2, 3)]
    assert errors[0] > errors[1] > errors[2]
