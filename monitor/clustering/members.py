"""The base clusterings of an ensemble, in the three kinds that the SEA paper uses."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from monitor.arrays import Floats, Ints
from monitor.clustering.labels import CannotCluster
from monitor.clustering.settings import MemberKind, Recipe

MOST_CLUSTERS = 80
MOST_PAIRWISE = 2000
"""The most cells given to a method whose memory grows with their square."""


def ensemble(x: ArrayLike, recipe: Recipe) -> Ints:
    """Base labels (cells x members) for measurements `x` (cells x features), the same for the same recipe.

    Distances are Euclidean on `x` as given, so scale it first if its units differ.
    """
    x = as_measurements(x, "x")
    if recipe.n_members < 1 or not recipe.kinds or not set(recipe.kinds) <= _KINDS.keys():
        raise CannotCluster(f"{recipe} makes no ensemble: ask for one member or more, of {', '.join(_KINDS)}")
    generators = np.random.default_rng(recipe.seed).spawn(recipe.n_members)
    return np.column_stack([_KINDS[recipe.kinds[j % len(recipe.kinds)]](x, rng) for j, rng in enumerate(generators)])


def as_measurements(values: ArrayLike, name: str) -> Floats:
    """`values` as a non-empty matrix of finite floats. Single precision stays single."""
    try:
        x = np.asarray(values)
        x = x if x.dtype == np.float32 else x.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise CannotCluster(f"{name} is not a table of numbers: pass a row a cell and a column a feature") from None
    if x.ndim != 2 or x.size == 0:
        raise CannotCluster(f"{name} has shape {x.shape}: pass a row a cell and a column a feature, at least one each")
    if not np.isfinite(x).all():
        raise CannotCluster(f"{name} holds missing or infinite values: fill them in, or drop those cells")
    return x


def kmeans(x: Floats, n_clusters: int, rng: Generator, weights: Floats | None = None, n_starts: int = 1) -> Ints:
    """k-means labels. There are fewer than `n_clusters` clusters if `x` has fewer distinct rows."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    model = KMeans(min(n_clusters, len(x)), n_init=n_starts, max_iter=100, random_state=rng.integers(2**32))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit_predict(x, sample_weight=weights)


def _draw_size(n_cells: int, rng: Generator) -> int:
    """A number of clusters, log-uniform over a fourfold range: from the root of `n_cells`, or 20 if that is less."""
    most = min(4 * np.sqrt(n_cells), n_cells / 2, MOST_CLUSTERS)
    return max(2, round(most / 4 ** rng.random()))


def _kmeans_member(x: Floats, rng: Generator) -> Ints:
    return kmeans(x, _draw_size(len(x), rng), rng)


def _agglomerative_member(x: Floats, rng: Generator) -> Ints:
    """Ward's method. It has no random start, so each member sees a random half of the features instead."""
    from scipy.cluster.hierarchy import fcluster, ward

    n_clusters = _draw_size(len(x), rng)
    half = rng.permutation(x.shape[1])[::2]
    return _by_sample(x[:, half], rng, lambda sample: fcluster(ward(sample), n_clusters, "maxclust"))


def _affinity_member(x: Floats, rng: Generator) -> Ints:
    """Affinity propagation, which finds its own number of clusters. If it finds no exemplar, all cells share one."""
    from sklearn.cluster import AffinityPropagation

    model = AffinityPropagation(damping=rng.uniform(0.7, 0.9), random_state=rng.integers(2**32))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rough member is still a member
        return _by_sample(x, rng, model.fit_predict)


def _by_sample(x: Floats, rng: Generator, cluster: Callable[[Floats], Ints]) -> Ints:
    """Clusters at most MOST_PAIRWISE cells. Each of the others takes the label of the nearest among those."""
    from sklearn.metrics import pairwise_distances_argmin

    if len(x) == 1:
        return np.zeros(1, dtype=np.int32)
    if len(x) <= MOST_PAIRWISE:
        return cluster(x)
    sample = x[rng.choice(len(x), MOST_PAIRWISE, replace=False)]
    return cluster(sample)[pairwise_distances_argmin(x, sample)]


_KINDS: dict[MemberKind, Callable[[Floats, Generator], Ints]] = {
    "kmeans": _kmeans_member,
    "agglomerative": _agglomerative_member,
    "affinity": _affinity_member,
}
