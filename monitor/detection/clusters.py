"""Puts every reference cell in a known cluster: a labelled class, or one that YACHT finds among the unlabelled."""

import numpy as np
from numpy.random import Generator

from monitor.arrays import Floats, Ints, Mask
from monitor.clustering.sea import sea
from monitor.clustering.yacht import consensus, fine_clusters, suggest_n_clusters
from monitor.detection.geometry import (
    APART,
    WELL_APART,
    group_means,
    quick_kmeans,
    renumber,
    separation,
    squared_distances,
)
from monitor.detection.reference import NONE
from monitor.detection.scaling import Scaling
from monitor.detection.space import Space

_BASE_SIZES = (12, 16, 24, 32, 48, 64, 80, 96)


def first_clusters(scaling: Scaling, x: Floats, labels: Ints, rng: Generator) -> Ints:
    """A labelled cell stays in its class. Clusters of unlabelled cells are numbered on from the classes."""
    n_classes = int(labels.max()) + 1
    space = Space.fit(scaling, x, np.zeros(len(x), int), rng)
    points = space.embed(x)
    guess = _discriminant(points, labels) if n_classes else quick_kmeans(points, 10, rng)
    points, base = base_clusterings(scaling, x, guess, rng)
    if not n_classes:
        n_apart = suggest_n_clusters(base)
        return consensus(base, n_apart if n_apart > 1 else 4)  # parts of a continuum still make `mix` readable
    votes = sea(base, labels).membership * np.bincount(labels[labels != NONE])
    votes = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-9) + 0.5 * np.eye(n_classes)[guess]
    clusters = np.where(labels == NONE, votes.argmax(axis=1), labels)
    if (strangers := _strangers(points, fine_clusters(base, 24), clusters, labels)).any():
        clusters[strangers] = n_classes + consensus(base[strangers], _n_kinds(points[strangers], base[strangers]))
    return clusters


def base_clusterings(scaling: Scaling, x: Floats, clusters: Ints, rng: Generator) -> tuple[Floats, Ints]:
    """The cells' points in a space whitened within `clusters`, and their labels in fresh k-means members."""
    points = Space.fit(scaling, x, clusters, rng).embed(x)
    return points, np.column_stack([quick_kmeans(points, min(k, len(x) // 10), rng) for k in _BASE_SIZES])


def _discriminant(points: Floats, labels: Ints) -> Ints:
    """Linear discriminant analysis, with a covariance shrunk far enough for a handful of labels."""
    labelled, sizes = labels != NONE, np.bincount(labels[labels != NONE])
    means = group_means(points[labelled], labels[labelled], len(sizes))
    within = points[labelled] - means[labels[labelled]]
    variance, axes = np.linalg.eigh(within.T @ within / len(within))
    whiten = axes / np.sqrt(variance.clip(0) + 0.2 * variance.mean() + points.var() * len(sizes) / len(within))
    costs = squared_distances(points @ whiten, means @ whiten) - 2 * np.log(sizes)
    return np.where(labelled, labels, costs.argmin(axis=1))


def _strangers(points: Floats, fine: Ints, clusters: Ints, labels: Ints) -> Mask:
    """The cells of fine clusters that hold no label and lie apart from the class that they were put in."""
    unlabelled = ~np.isin(fine, fine[labels != NONE])
    strangers = np.zeros(len(points), bool)
    for group in np.unique(fine[unlabelled]):
        cells = fine == group
        kin = (clusters == np.bincount(clusters[cells]).argmax()) & ~unlabelled
        if min(cells.sum(), kin.sum()) >= 10 and separation(points[cells], points[kin]) > WELL_APART:
            strangers |= cells
    return strangers


def _n_kinds(points: Floats, base: Ints) -> int:
    halves = consensus(base, 2) == 0
    divided = min(halves.sum(), (~halves).sum()) >= 10 and separation(points[halves], points[~halves]) > APART
    return max(2, suggest_n_clusters(np.apply_along_axis(renumber, 0, base))) if divided else 1
