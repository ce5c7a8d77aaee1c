"""The held ensemble: base clusterings of the reference, kept as centroids so that new cells can be placed in them."""

from typing import Self

import numpy as np
from msgspec import Struct, structs
from numpy.random import Generator

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.geometry import (
    crosstab,
    group_means,
    nearest,
    quick_kmeans,
    spaced,
    squared_distances,
    squared_norms,
)
from monitor.detection.space import Space

MEMBER_SIZES = (16, 32, 80)
FLOOR = 0.01
"""Added to every squared distance, so that equal cells, which counts and yes/no features give, have finite ratios."""


class Cloud(Struct, frozen=True):
    """Cells placed in the ensemble, one a row in every array."""

    points: Floats
    norms: Floats
    """The squared length of each point."""
    misfit: Floats
    """The mean squared distance to the cell's held centroids."""
    strata: Ints
    """The cell's known cluster, then its cluster in the coarsest member, numbered on from the known ones."""

    def __len__(self) -> int:
        return len(self.points)

    @property
    def clusters(self) -> Ints:
        return self.strata[:, 0]

    def take(self, cells: Ints | Mask) -> Self:
        return type(self)(*(array[cells] for array in structs.astuple(self)))

    def weigh(self, weights: Floats, cells: Ints | slice) -> Floats:
        """For each of these cells, a mean of its two strata's weights that leans to the greater.

        A rare kind that surges may show in only one of them.
        """
        halves = weights**2 / 2
        return np.sqrt(halves[self.strata[cells, 0]] + halves[self.strata[cells, 1]])

    def distances(self, centres: Floats) -> Floats:
        """Squared distances, centres x cells."""
        distances = (-2 * centres) @ self.points.T
        distances += self.norms
        distances += squared_norms(centres)[:, None] + FLOOR
        return distances


class Member(Struct, frozen=True):
    centroids: Floats
    """Those of k-means, then one for each known cluster, however rare."""
    association: Floats
    """centroids x known clusters: SEA's association vectors, weighted by the clusters' sizes to sum to 1."""


class Ensemble(Struct, frozen=True):
    space: Space
    members: tuple[Member, ...]
    reference: Cloud
    reach: float
    """The squared distance from its centroids that hardly any known cell exceeds."""
    sizes: Floats
    """The reference cells in each stratum."""
    n_clusters: int

    @classmethod
    def fit(cls, space: Space, x: Floats, clusters: Ints, n_clusters: int, rng: Generator) -> Self:
        points = space.embed(x)
        fitted = (_fit_member(points, size, clusters, n_clusters, rng) for size in MEMBER_SIZES)
        members, misfits, labels = zip(*fitted, strict=True)
        strata = np.column_stack([clusters, n_clusters + labels[0]])
        reference = Cloud(points, squared_norms(points), np.mean(misfits, axis=0) + FLOOR, strata)
        sizes = np.bincount(strata.ravel(), minlength=n_clusters + len(members[0].centroids)).astype(np.float32)
        return cls(space, members, reference, 1.2 * float(np.quantile(reference.misfit, 0.99)), sizes, n_clusters)

    def place(self, x: Floats, offset: Floats | float = 0) -> Cloud:
        """Puts each cell with its nearest centroid in every member, and in the known cluster that SEA picks."""
        points = self.space.embed(x, offset)
        norms = squared_norms(points)
        labels, misfit, association = [], norms + FLOOR, np.zeros((len(x), self.n_clusters), np.float32)
        for member in self.members:
            label, gain = nearest(points, member.centroids)
            labels.append(label)
            misfit -= gain / len(self.members)
            association += member.association[label]
        return Cloud(points, norms, misfit, np.column_stack([association.argmax(axis=1), self.n_clusters + labels[0]]))

    def pull_at(self, distances: Floats, misfit: Floats) -> Floats:
        """How many times better than its held centroids a centre at this squared distance fits a cell.

        Pull fades beyond reach, so that far cells must be much alike to form a cluster, and debris forms none.
        """
        return misfit / distances * np.minimum(self.reach / distances, 1)

    def drawn(self, centres: Floats, least: float) -> tuple[Ints, Ints, Floats]:
        """The few pairs of a centre and a reference cell whose pull exceeds `least`: centre, cell and pull."""
        distances, misfit = self.reference.distances(centres), self.reference.misfit
        pairs = np.flatnonzero(distances < misfit / least)
        centre, cell = np.divmod(pairs, len(misfit))
        pull = self.pull_at(distances.ravel()[pairs], misfit[cell])
        return centre[kept := pull > least], cell[kept], pull[kept]

    def weights(self, cloud: Cloud) -> Floats:
        """For each stratum, the window cells that one reference cell stands for, given the window's own mix.

        No stratum is pure: a few of its cells rise and fall with another. So all weights go up with the skew, which is
        about the root mean square of the strata's relative changes, less what chance would give.
        """
        counts, usual = np.bincount(cloud.strata.ravel(), minlength=len(self.sizes)), len(cloud) / len(self.reference)
        departure = 4 * ((np.sqrt(counts + 0.25) - np.sqrt(usual * self.sizes + 0.25)) ** 2).sum()
        by_chance = np.count_nonzero(self.sizes) * (1 + usual)
        skew = np.sqrt(np.clip((departure - by_chance) / counts.sum(), 0, 1))
        return (counts + 0.5) / (self.sizes + 0.5) + skew * usual


def _fit_member(
    points: Floats, size: int, clusters: Ints, n_clusters: int, rng: Generator
) -> tuple[Member, Floats, Ints]:
    """A member, and each cell's misfit and centroid. The misfit is what the cell would have if it had been left out."""
    sample = points[spaced(len(points), 4000)]
    groups = quick_kmeans(sample, max(1, min(size, len(sample) // 10)), rng)
    k = groups.max() + 1
    groups = nearest(points, group_means(sample, groups, k))[0]
    centroids = np.vstack([group_means(points, groups, k), group_means(points, clusters, n_clusters)])
    counts = np.concatenate([np.bincount(groups, minlength=k), np.bincount(clusters, minlength=n_clusters)])
    centroids[counts == 0] = 1e4
    distances = squared_distances(points, centroids).clip(0)
    labels = distances.argmin(axis=1)
    cells = np.arange(len(points))
    for own in (groups, k + clusters):
        n = counts[own]
        distances[cells, own] = np.where(n > 1, distances[cells, own] * (n / np.maximum(n - 1, 1)) ** 2, np.inf)
    table = crosstab(labels, clusters, (len(centroids), n_clusters)) + np.eye(len(centroids), n_clusters, -k)
    association = (table / np.maximum(table.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    return Member(centroids, association), distances.min(axis=1), labels
