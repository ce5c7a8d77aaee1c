"""YACHT: one clustering from many, by their labels alone, in time and memory linear in the number of cells.

Xu, Duan, Wang and Du, IJCAI 2025, doi:10.24963/ijcai.2025/750.
The default departs from the paper: `Variant` lists how, and docs/algorithms.md measures why.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array

from monitor.arrays import Ints
from monitor.clustering.hypergraph import Hypergraph, collapse, nonzero
from monitor.clustering.labels import CannotCluster, as_integers
from monitor.clustering.members import kmeans
from monitor.clustering.merging import assign, merge
from monitor.clustering.solver import Problem, local_consensus, principal_start, solve, whiten

MOST_BASE_CLUSTERS = 6000
"""Over all members. Memory grows with its square, and time with its cube."""
MOST_VERTICES = 50_000
"""With more distinct rows than this, the solver sees a sample of this many cells."""


@dataclass(frozen=True, kw_only=True)
class Variant:
    """Which of the method's steps run."""

    alpha: float | None = None
    """The walk similarity at which hyperedges are united. None skips the random walks."""
    max_sweeps: int = 0
    """Of the solver. With 0, the cells are embedded by its starting projection."""
    eta: float = 0.0
    """The length of the H step. 0 skips it, and the F step with it."""
    order_free: bool = True
    """Starts from H's principal axes, and not from its first hyperedges."""
    scaled: bool = True
    """Scales each hyperedge by the root of its affinity, so that large or disputed ones count for less."""
    whitened: bool = False
    """Gives k-means the singular vectors of Z, in which weak axes weigh as much as strong ones, and not Z itself."""
    split: int = 4
    """Finds this many times the clusters asked for, merges them, and lets each cell choose among the results."""
    n_starts: int = 1
    """Of the final k-means."""


DEFAULT = Variant()
PUBLISHED = Variant(
    alpha=0.95, max_sweeps=51, eta=0.001, order_free=False, scaled=False, whitened=True, split=1, n_starts=3
)


def consensus(base_labels: ArrayLike, n_clusters: int, *, seed: int = 0, variant: Variant = DEFAULT) -> Ints:
    """A label for each cell that sums up the base clusterings (cells x members), the same for the same seed.

    Base labels are any integers, and need not correspond between members. The result counts from 0, largest cluster
    first. Cells with equal rows stay together, so there are fewer than `n_clusters` if too few rows differ.
    Raises CannotCluster for input of the wrong shape or type, or with over MOST_BASE_CLUSTERS base clusters.

    >>> consensus([[0, 5, 1], [0, 5, 1], [0, 5, 2], [1, 6, 2], [1, 6, 3]], n_clusters=2)
    array([0, 0, 0, 1, 1])
    """
    _check_count(n_clusters)
    graph, vertex = _hypergraph(base_labels)
    fine = _partition(graph, variant.split * int(n_clusters), variant, seed)
    labels = merge(graph, fine, n_clusters) if fine.max() >= n_clusters else fine
    return _by_size(labels[vertex])


def fine_clusters(base_labels: ArrayLike, n_clusters: int, *, seed: int = 0) -> Ints:
    """As `consensus`, but YACHT's own `n_clusters` with no merging: for a caller that knows which belong together.

    Ask for several times the number of classes expected. Small, distinct groups are split off first.
    """
    return consensus(base_labels, n_clusters, seed=seed, variant=Variant(split=1))


def suggest_n_clusters(base_labels: ArrayLike) -> int:
    """A number of clusters, from 1 to the members' mean: the one before the widest gap in the hypergraph's spectrum.

    It counts groups that lie well apart. Where groups touch, it is only a guess.

    >>> suggest_n_clusters([[0, 0], [0, 1], [1, 2], [1, 2], [2, 3], [2, 3]])
    3
    """
    graph, _ = _hypergraph(base_labels)
    roots = np.sqrt(graph.overlaps.diagonal())
    spectrum = np.linalg.eigvalsh(graph.overlaps / np.outer(roots, roots))[::-1]
    gaps = -np.diff(spectrum, append=0)
    return int(gaps[: len(spectrum) // graph.n_members].argmax()) + 1


def _partition(graph: Hypergraph, n_clusters: int, variant: Variant, seed: int) -> Ints:
    """At most `n_clusters` clusters of the vertices, numbered 0, 1, ..."""
    n_vertices = len(graph.sizes)
    if n_vertices <= n_clusters:
        return np.arange(n_vertices)
    rng = np.random.default_rng(seed)
    if variant.alpha is not None:
        graph = graph.enhanced(variant.alpha)
    if n_vertices <= MOST_VERTICES:
        return _solve(graph, graph, n_clusters, variant, rng)
    sample = graph.sample(MOST_VERTICES, rng)
    return _by_size(assign(graph, sample, _solve(graph, sample, n_clusters, variant, rng)))


def _solve(graph: Hypergraph, sample: Hypergraph, n_clusters: int, variant: Variant, rng: np.random.Generator) -> Ints:
    """Clusters the vertices of `sample`, with the hyperedge weights of the whole `graph`."""
    h, sizes = sample.h, sample.sizes
    if variant.scaled:
        h = h @ diags_array(np.sqrt(graph.affinities / graph.affinities.max()))
    problem = Problem(h, sizes, graph.weights, local_consensus(sizes, n_clusters))
    n_anchors = min(n_clusters, h.shape[1])
    start = principal_start(problem, n_anchors) if variant.order_free else np.eye(n_anchors, h.shape[1])
    points = solve(problem, start, variant.eta, variant.max_sweeps)
    if variant.whitened:
        points = whiten(points, sizes)
    points /= nonzero(np.linalg.norm(points, axis=1))[:, None]
    return _by_size(kmeans(points.astype(np.float32), n_clusters, rng, sizes, variant.n_starts))


def _by_size(labels: Ints) -> Ints:
    """Renumbers from 0 without gaps, commonest label first."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _hypergraph(base_labels: ArrayLike) -> tuple[Hypergraph, Ints]:
    graph, vertex = collapse(as_integers(base_labels, "base_labels", ndim=2))
    if graph.h.shape[1] > MOST_BASE_CLUSTERS:
        raise CannotCluster(
            f"base_labels holds {graph.h.shape[1]:,} clusters in all, and the limit is {MOST_BASE_CLUSTERS:,}: "
            "use fewer or coarser members, and check that each is a column"
        )
    return graph, vertex


def _check_count(n_clusters: object) -> None:
    if not isinstance(n_clusters, Integral) or int(n_clusters) < 1:
        raise CannotCluster(f"n_clusters is {n_clusters!r}: give an integer of 1 or more, or ask suggest_n_clusters()")
