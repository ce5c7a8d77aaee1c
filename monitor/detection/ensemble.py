"""The held ensemble: base clusterings of the reference, kept as centroids so that new cells can be placed in them."""

from typing import Self

import numpy as np
from msgspec import Struct, structs
from numpy.random import Generator

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.geometry import crosstab, group_means, nearest, quick_kmeans, spaced, squared_distances
from monitor.detection.space import WHITENING, Space

MEMBER_SIZES = (16, 40, 96)
VIEWS = range(len(WHITENING))
JOINT = len(WHITENING)
"""The view whose squared distances are the sum of the others'."""
FLOOR = 0.01
"""Added to every squared distance, so that equal cells, which counts and yes/no features give, have finite ratios."""


class Cloud(Struct, frozen=True):
    """Cells placed in the ensemble. Cells run along the last axis of every array."""

    points: Floats
    norms: Floats
    """The squared length of each point in each view, the joint one last."""
    misfit: Floats
    """In each view, the mean squared distance to the cell's held centroids."""
    strata: Ints
    """The cell's known cluster, then its cluster in the coarsest member, numbered on from the known ones."""

    def __len__(self) -> int:
        return self.points.shape[1]

    @property
    def clusters(self) -> Ints:
        return self.strata[0]

    def take(self, cells: Ints | Mask) -> Self:
        return type(self)(*(np.ascontiguousarray(array[:, cells]) for array in structs.astuple(self)))


class Member(Struct, frozen=True):
    view: int
    centroids: Floats
    """In the view's own coordinates: those of k-means, then one for each known cluster, however rare."""
    association: Floats
    """centroids x known clusters: SEA's association vectors, weighted by the clusters' sizes to sum to 1."""


class Ensemble(Struct, frozen=True):
    space: Space
    members: tuple[Member, ...]
    reference: Cloud
    metrics: Floats
    """views x axes: the weight of each squared difference."""
    reach: Floats
    """In each view, the squared distance beyond which a cell is too far from a centroid to belong to it."""
    sizes: Floats
    """The reference cells in each stratum."""
    n_clusters: int

    @classmethod
    def fit(cls, space: Space, x: Floats, clusters: Ints, n_clusters: int, rng: Generator) -> Self:
        points = space.embed(x)
        members, misfits, labels = [], [], []
        for view in VIEWS:
            for size in MEMBER_SIZES:
                member, misfit, label = _fit_member(view, points * space.stretch[view], size, clusters, n_clusters, rng)
                members.append(member)
                misfits.append(misfit)
                labels.append(label)
        metrics = np.vstack([space.stretch**2, (space.stretch**2).sum(axis=0)])
        reference = _cloud(points, metrics, misfits, np.stack([clusters, n_clusters + labels[0]]))
        reach = 1.5 * np.quantile(reference.misfit, 0.99, axis=1).astype(np.float32)
        sizes = np.bincount(reference.strata.ravel(), minlength=n_clusters + len(members[0].centroids))
        return cls(space, tuple(members), reference, metrics, reach, sizes.astype(np.float32), n_clusters)

    def place(self, x: Floats) -> Cloud:
        """Puts each cell with its nearest centroid in every member, and in the known cluster that SEA picks."""
        points = self.space.embed(x)
        labels, misfits = self.assign(points)
        association = sum(member.association[label] for member, label in zip(self.members, labels, strict=True))
        strata = np.stack([np.argmax(association, axis=1), self.n_clusters + labels[0]])
        return _cloud(points, self.metrics, misfits, strata)

    def assign(self, points: Floats) -> tuple[list[Ints], list[Floats]]:
        """For each member, the nearest centroid to each point and the squared distance to it."""
        views = [points * stretch for stretch in self.space.stretch]
        labels = [nearest(views[member.view], member.centroids) for member in self.members]
        gaps = (
            views[member.view] - member.centroids[label] for member, label in zip(self.members, labels, strict=True)
        )
        return labels, [np.einsum("ij,ij->i", gap, gap) for gap in gaps]

    def distances(self, centres: Floats, cloud: Cloud, view: int) -> Floats:
        """Squared distances, centres x cells."""
        weighted = centres * self.metrics[view]
        distances = (-2 * weighted) @ cloud.points
        distances += cloud.norms[view]
        distances += (weighted * centres).sum(axis=1, keepdims=True) + FLOOR
        return distances

    def pull(self, distances: Floats, cloud: Cloud, view: int) -> Floats:
        """How many times better than its held centroids each centre fits each cell, or 0 out of reach."""
        return cloud.misfit[view] / distances * (distances < self.reach[view])

    def weights(self, cloud: Cloud) -> Floats:
        """For each stratum, half of the window cells that one reference cell stands for, given the window's own mix.

        Every cell is in two strata, so the sum of its two weights is the mean of two estimates.
        """
        return (np.bincount(cloud.strata.ravel(), minlength=len(self.sizes)) + 0.5) / (self.sizes + 0.5) / 2


def _fit_member(
    view: int, points: Floats, size: int, clusters: Ints, n_clusters: int, rng: Generator
) -> tuple[Member, Floats, Ints]:
    """A member, and each cell's misfit and centroid. The misfit is what the cell would have if it had been left out."""
    sample = points[spaced(len(points), 4000)]
    groups = quick_kmeans(sample, max(1, min(size, len(sample) // 10)), rng)
    k = groups.max() + 1
    groups = nearest(points, group_means(sample, groups, k))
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
    return Member(view, centroids, association), distances.min(axis=1), labels


def _cloud(points: Floats, metrics: Floats, misfits: list[Floats], strata: Ints) -> Cloud:
    misfit = np.reshape(misfits, (len(VIEWS), len(MEMBER_SIZES), len(points))).mean(axis=1) + FLOOR
    points = np.ascontiguousarray(points.T)
    return Cloud(points, metrics @ points**2, np.vstack([misfit, misfit.sum(axis=0)]), strata)
