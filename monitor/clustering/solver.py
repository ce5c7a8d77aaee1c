"""YACHT's alternating solver. In the paper's symbols, with G the hypergraph's normalised adjacency, it minimises

    |H - P'AZ|^2 + trace(F'(I - G)F) + |F - Y|^2
    subject to PP' = I, A'A = I, F'F = I, Z'1 = 1 and 0 <= H <= 1.

The objective, and so the H and F steps, are reconstructions: see docs/algorithms.md. Here every matrix over cells has
a row for each vertex, so `h` and `z` are the transposes of H and Z, and a sum over cells weighs a row by `sizes`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from monitor.arrays import Floats
from monitor.clustering.hypergraph import cross, nonzero

MU_START, MU_GROWTH, MU_MOST = 0.5, 1.3, 1e8
SWEEP_TOLERANCE = 0.1
F_STEPS, F_TOLERANCE = 10, 1e-3


@dataclass(frozen=True)
class Problem:
    h: csr_array
    """Vertices x hyperedges, where the H step starts."""
    sizes: Floats
    """The cells in each vertex."""
    w: Floats
    """The weight of each hyperedge."""
    y: Floats
    """The local consensus matrix, vertices x clusters."""


def local_consensus(sizes: Floats, n_clusters: int) -> Floats:
    """Y, whose columns mark the largest vertices, one each. A tie goes to the later vertex."""
    largest = np.argsort(sizes, kind="stable")[::-1][:n_clusters]
    return (np.arange(len(sizes))[:, None] == largest).astype(float)


def principal_start(problem: Problem, n_anchors: int) -> Floats:
    """A first P that ignores the members' order: H's principal axes, reflected so that the mean of PH lies along 1."""
    p = _principal_axes(cross(problem.h, problem.sizes, problem.h), n_anchors)[1].T
    mean = p @ (problem.sizes @ problem.h)
    normal = mean / nonzero(np.linalg.norm(mean)) - 1 / np.sqrt(len(p))
    return p - 2 * np.outer(normal, normal @ p) / nonzero(normal @ normal)


def solve(problem: Problem, p: Floats, eta: float, max_sweeps: int) -> Floats:
    """Z after sweeping from the projection `p`, or PH itself if `max_sweeps` is 0.

    `eta` is the length of the H step. At 0, H stays sparse, and F, which acts only through that step, is left alone.
    """
    sizes = problem.sizes
    h = problem.h.toarray() if eta else problem.h
    n_anchors = len(p)
    a: Floats = np.eye(n_anchors)
    z = h @ p.T
    f: Floats = problem.y / np.sqrt(sizes @ problem.y)
    multiplier, mu = np.ones(len(sizes)), MU_START

    for sweep in range(max_sweeps):
        old_p, old_a, old_z, old_h, old_f = p, a, z, h, f
        if sweep > 0:
            zh = (sizes[:, None] * z).T @ h
            p = _polar(a @ zh)
            a = _polar(p @ zh.T)
        z = h @ (p.T @ a)
        z += ((mu * (1 - z.sum(axis=1)) - multiplier) / (2 + mu * n_anchors))[:, None]
        changes = [_change(old_p, p), _change(old_a, a), _change(old_z, z, sizes)]
        if eta:
            f = _f_step(problem, h, f)
            h = np.clip(h - eta * h_gradient(problem, h, z @ (a.T @ p), f), 0, 1)
            changes += [_change(old_h, h, sizes), _change(old_f, f, sizes)]
        multiplier += mu * (z.sum(axis=1) - 1)
        mu = min(MU_MOST, MU_GROWTH * mu)
        if sweep >= 2 and max(changes) < SWEEP_TOLERANCE:
            break
    return z


def whiten(z: Floats, sizes: Floats) -> Floats:
    """The singular vectors of Z over cells."""
    squares, axes = _principal_axes((sizes[:, None] * z).T @ z, z.shape[1])
    return z @ (axes / np.sqrt(squares))


def h_gradient(problem: Problem, h: Floats, rebuilt: Floats, f: Floats) -> Floats:
    """The objective's gradient in the H entries of one cell of each vertex. `rebuilt` is the transpose of P'AZ."""
    w, sizes = problem.w, problem.sizes
    de, dv = _degrees(problem, h)
    scaled_f = f / np.sqrt(dv)[:, None]
    edge_means = h.T @ (sizes[:, None] * scaled_f) / de[:, None]
    agreement = (f * _times_g(problem, h, f)).sum(axis=1) / dv
    return 2 * (h - rebuilt) + w * (agreement[:, None] - 2 * scaled_f @ edge_means.T + (edge_means**2).sum(axis=1))


def _f_step(problem: Problem, h: Floats, f: Floats) -> Floats:
    """Generalised power iteration, which keeps F orthonormal."""
    root = np.sqrt(problem.sizes)[:, None]
    for _ in range(F_STEPS):
        old_f, f = f, _polar(root * (_times_g(problem, h, f) + 2 * problem.y)) / root
        if _change(old_f, f, problem.sizes) < F_TOLERANCE:
            break
    return f


def _times_g(problem: Problem, h: Floats, f: Floats) -> Floats:
    """GF, by applying G's factors in turn: G itself has an entry for each pair of cells."""
    de, dv = _degrees(problem, h)
    root = np.sqrt(dv)[:, None]
    return h @ ((problem.w / de)[:, None] * (h.T @ (problem.sizes[:, None] * f / root))) / root


def _degrees(problem: Problem, h: Floats) -> tuple[Floats, Floats]:
    """Those of the hyperedges, and those of the vertices."""
    return nonzero(problem.sizes @ h), nonzero(h @ problem.w)


def _principal_axes(gram: Floats, most: int) -> tuple[Floats, Floats]:
    """The `most` largest eigenvalues and their vectors, without those that are zero but for rounding."""
    values, vectors = eigh(gram, subset_by_index=(max(0, len(gram) - most), len(gram) - 1))
    kept = values > 1e-10 * values[-1]
    return values[kept], vectors[:, kept]


def _polar(matrix: Floats) -> Floats:
    """The nearest matrix with orthonormal rows or columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def _change(old: Floats, new: Floats, sizes: Floats | float = 1.0) -> float:
    """|new - old| / |old|, where a row counts `sizes` times."""
    moved, was = (np.sum(sizes * np.vecdot(rows, rows)) for rows in (new - old, old))
    return np.sqrt(moved / nonzero(was))
