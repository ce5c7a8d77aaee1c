"""Joins fine clusters into coarse ones, and gives cells to clusters, both by affinity."""

import numpy as np

from monitor.arrays import Ints
from monitor.clustering.hypergraph import Hypergraph

_VERTICES_AT_ONCE = 20_000


def merge(graph: Hypergraph, fine: Ints, n_clusters: int) -> Ints:
    """Joins the clusters `fine` (0, 1, ...) into `n_clusters`.

    Each vertex then moves to the one that suits it best, unless that would leave a cluster empty.
    """
    coarse = average_linkage(graph, fine, n_clusters)
    moved = assign(graph, graph, coarse)
    return moved if len(np.unique(moved)) == n_clusters else coarse


def average_linkage(graph: Hypergraph, fine: Ints, n_clusters: int) -> Ints:
    """Labels from 0 for the vertices. SciPy's linkage will not do: it cannot start from clusters of unequal size."""
    sizes = np.bincount(fine, graph.sizes)
    profiles = graph.totals(fine) / sizes[:, None]
    similarity = profiles * graph.affinities @ profiles.T
    np.fill_diagonal(similarity, -np.inf)
    coarse = np.arange(len(sizes))
    for _ in range(len(sizes) - n_clusters):
        i, j = np.unravel_index(similarity.argmax(), similarity.shape)
        similarity[i] = similarity[:, i] = np.average(similarity[[i, j]], axis=0, weights=sizes[[i, j]])
        similarity[j] = similarity[:, j] = -np.inf
        sizes[i] += sizes[j]
        coarse[coarse == j] = i
    return np.unique(coarse, return_inverse=True)[1][fine]


def assign(graph: Hypergraph, sample: Hypergraph, labels: Ints) -> Ints:
    """Gives each vertex of `graph` the cluster of `sample` (`labels`: 0, 1, ...) to which it has most affinity.

    A cluster's total is divided by the root of its size: the plain sum favours large clusters, and the mean small ones.
    """
    pull = (sample.totals(labels) * graph.affinities).T / np.sqrt(np.bincount(labels, sample.sizes))
    starts = range(0, len(graph.sizes), _VERTICES_AT_ONCE)
    return np.concatenate([(graph.h[start : start + _VERTICES_AT_ONCE] @ pull).argmax(axis=1) for start in starts])
