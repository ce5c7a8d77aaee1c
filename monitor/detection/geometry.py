"""Distances, means and counts on float32 points, one a row."""

import numpy as np
from numpy.random import Generator
from scipy.sparse import csc_array

from monitor.arrays import Floats, Ints

APART = 4.0
"""The `separation` at which two groups of cells are different kinds."""
WELL_APART = APART + 1
"""The same, for groups that were cut from one by looking at their cells."""


def squared_distances(a: Floats, b: Floats) -> Floats:
    """From each of `a` (rows) to each of `b` (columns)."""
    distances = (-2 * a) @ b.T
    distances += squared_norms(a)[:, None]
    distances += squared_norms(b)
    return distances


def squared_norms(points: Floats) -> Floats:
    return np.einsum("ij,ij->i", points, points)


def nearest(points: Floats, centres: Floats) -> tuple[Ints, Floats]:
    """Each point's nearest centre, and how much less its squared distance is to that than to the origin."""
    gains = points @ (2 * centres.T)
    gains -= squared_norms(centres)
    labels = gains.argmax(axis=1)
    return labels, gains[np.arange(len(points)), labels]


def group_means(points: Floats, groups: Ints, n_groups: int) -> Floats:
    """The mean of each group, and 0 for an empty one."""
    shares = 1 / np.bincount(groups).astype(np.float32)[groups]
    return csc_array((shares, groups, np.arange(len(groups) + 1)), (n_groups, len(groups))) @ points


def crosstab(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def renumber(groups: Ints) -> Ints:
    """The same grouping, counted from 0 without gaps."""
    return np.unique(groups, return_inverse=True)[1]


def quick_kmeans(points: Floats, k: int, rng: Generator, n_steps: int = 4) -> Ints:
    """A few steps of Lloyd's algorithm from random points: an ensemble gains from variety, not from convergence."""
    groups = renumber(nearest(points, points[rng.choice(len(points), k, replace=False)])[0])
    for _ in range(n_steps):
        groups = renumber(nearest(points, group_means(points, groups, groups.max() + 1))[0])
    return groups


def separation(a: Floats, b: Floats) -> float:
    """The gap between two groups along the line that joins them, in their standard deviations on that line.

    The line is drawn from one half of the points and measured on the other, since in many dimensions any two
    samples differ along some line. One round cloud cut in two scores under 3.
    """
    gaps = []
    for draw, measure in ((0, 1), (1, 0)):
        line = a[draw::2].mean(axis=0) - b[draw::2].mean(axis=0)
        along_a, along_b = a[measure::2] @ line, b[measure::2] @ line
        gaps.append((along_a.mean() - along_b.mean()) / np.sqrt((along_a.var() + along_b.var()) / 2 + 1e-12))
    return float(np.mean(gaps))


def kinds(points: Floats) -> list[Ints]:
    """The rows of each part that lies well apart from the others, largest first. Most groups are one part."""
    centred = points - points.mean(axis=0)
    if len(points) >= 10:
        half = centred @ np.linalg.svd(centred[spaced(len(points), 100)], full_matrices=False)[2][0] > 0
        half = nearest(centred, group_means(centred, half.astype(int), 2))[0] == 1
        if 5 <= half.sum() <= len(half) - 5 and separation(points[half], points[~half]) > WELL_APART:
            parts = [rows[part] for rows in map(np.flatnonzero, (half, ~half)) for part in kinds(points[rows])]
            return sorted(parts, key=len, reverse=True)
    return [np.arange(len(points))]


def spaced(n: int, most: int) -> slice:
    """Picks at most `most` of `n` rows, evenly."""
    return slice(None, None, max(1, -(-n // most)))
