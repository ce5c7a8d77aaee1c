"""Places in the ensemble's space that are watched from window to window, and the groups that a window shows."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from scipy.special import gammaln

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.ensemble import FLOOR, Cloud, Ensemble
from monitor.detection.geometry import kinds, squared_norms

RINGS = (2, 8, 32, 128)
"""A region has nested rings, which hold at most this many reference cells."""
_MOST_RIVALS = 32
_MOST_GROUPS = 6
_MOST_SWELLING = 1.5


class Region(Struct, frozen=True):
    """A fixed new centroid. Since it is fixed before a window comes, that window's count in it is a fair test."""

    centre: Floats
    radius: float
    """The squared distance beyond which a cell is of another kind, however badly the known clusters fit it."""
    pulls: Floats
    """The pull above which a cell is in each ring."""
    known: Floats
    """rings x strata: the reference cells inside."""
    home: Floats
    """How often a cell of the region is in each stratum."""

    @classmethod
    def around(cls, ensemble: Ensemble, cells: Cloud) -> Self:
        centre, reference, n_strata = cells.points.mean(axis=0), ensemble.reference, len(ensemble.sizes)
        radius = _radius(ensemble, cells, centre)
        centre, pull = _leaning_away(ensemble, centre, radius)
        pulls = np.maximum(np.sort(pull)[::-1][list(RINGS)], 1)
        known = [np.bincount(reference.strata[pull > least].ravel(), minlength=n_strata) for least in pulls]
        home = np.bincount(cells.strata.ravel(), minlength=n_strata) / len(cells)
        return cls(centre, radius, pulls, np.array(known, np.float32), home)

    def expected(self, weights: Floats) -> Floats:
        """For each ring, the most that known cells may put there. A cell counts half in each of its strata."""
        return at_most(self.known @ weights / 2, self.home @ weights / 2)


def at_most(count: Floats, one_cell: Floats | float) -> Floats:
    """The most to expect where the reference predicts `count`, and one more cell in it would add `one_cell`.

    The reference is itself a sample, and regions are sought where it happens to be thin. That error does not shrink
    as windows add up, so it is allowed for in each.
    """
    return 1.5 * count + 5 * one_cell


def pulls_of(regions: Sequence[Region], ensemble: Ensemble, cloud: Cloud) -> Floats:
    """regions x cells."""
    centres, radii = np.array([r.centre for r in regions]), np.array([[r.radius] for r in regions])
    return _pull(ensemble, cloud, cloud.distances(centres), radii)


def _pull(ensemble: Ensemble, cloud: Cloud, distances: Floats, radius: Floats | float) -> Floats:
    return ensemble.pull_at(distances, cloud.misfit) * (distances < radius)


def _leaning_away(ensemble: Ensemble, centre: Floats, radius: float) -> tuple[Floats, Floats]:
    """The centre, moved away from the known cells that it draws most, and then its pull on every reference cell.

    Each of those cells is measured without its own part in the move, or the region would look emptier than it is.
    """
    reference = ensemble.reference
    pull = _pull(ensemble, reference, reference.distances(centre[None])[0], radius)
    rivals = np.flatnonzero(pull > max(np.sort(pull)[-1 - _MOST_RIVALS], 1))
    pushes = (centre - reference.points[rivals]) / (len(rivals) + 12)
    centre = centre + pushes.sum(axis=0)
    distances = reference.distances(centre[None])[0]
    distances[rivals] = squared_norms(reference.points[rivals] - (centre - pushes)) + FLOOR
    return centre, _pull(ensemble, reference, distances, radius)


def _radius(ensemble: Ensemble, cells: Cloud, centre: Floats) -> float:
    left_out = (len(cells) / max(len(cells) - 1, 1)) ** 2
    return max(ensemble.reach, 2 * left_out * float(np.median(cells.distances(centre[None]))))


def surprise(counts: Ints, expected: Floats) -> Floats:
    """The log likelihood ratio of a phenotype being there, against known cells that vary from well to well.

    >>> surprise(np.array([0, 1, 5]), np.array([0.5, 0.5, 0.5])).round(1)
    array([-1.3, -0.4,  5.4])
    """
    counts = np.maximum(counts, expected.astype(int))  # too few cells are no sign of either
    return _log_chance(counts, 4 * expected + 1, shape=2) - _log_chance(counts, expected, shape=8)


def _log_chance(counts: Ints, mean: Floats, shape: float) -> Floats:
    """Of a negative binomial, less the term that does not depend on its parameters."""
    odds = mean / (mean + shape)
    return gammaln(counts + shape) - gammaln(shape) + counts * np.log(odds) + shape * np.log1p(-odds)


def groups(ensemble: Ensemble, cloud: Cloud, core: Mask) -> list[Ints]:
    """Grows the cells below gamma_th into whole groups of alike cells, largest core first."""
    # A group swells the strata that it lands in, and must not be explained away by its own cells.
    most = _MOST_SWELLING * len(cloud) / len(ensemble.reference)
    weights = ensemble.reference.weigh(ensemble.weights(cloud), slice(None)).clip(max=most)
    found, free = list[Ints](), np.ones(len(cloud), bool)
    while (left := np.flatnonzero(core & free)).size > (3 if found else 0) and len(found) < _MOST_GROUPS:
        seeds = cloud.take(left[:128])
        close = seeds.distances(seeds.points) < 2 * np.minimum(seeds.misfit, ensemble.reach)
        start = cells = left[:128][close[close.sum(axis=1).argmax()]]
        for _ in range(3):
            cells = _outline(ensemble, cloud, cells, weights, free) if len(cells) > 1 else cells
        found.append(cells if len(cells) > 1 else start)
        free[found[-1]] = core[start] = False
    return [cells[part] for cells in found for part in kinds(cloud.points[cells])][:_MOST_GROUPS]


def _outline(ensemble: Ensemble, cloud: Cloud, cells: Ints, weights: Floats, free: Mask) -> Ints:
    """The cells nearest the mean of `cells`, as far out as gives the best F1 that the reference leads one to expect."""
    centre = cloud.points[cells].mean(axis=0)
    radius = _radius(ensemble, cloud.take(cells), centre)
    pull, known_pull = (_pull(ensemble, c, c.distances(centre[None])[0], radius) for c in (cloud, ensemble.reference))
    pull *= free
    pull[cells] *= (1 - 1 / len(cells)) ** 2
    order, known = np.argsort(-pull)[: (pull > 0.7).sum()], np.flatnonzero(known_pull > 0.7)
    explained = np.bincount(np.searchsorted(-pull[order], -known_pull[known]), weights[known], len(order) + 1)
    found = np.arange(1, len(order) + 1)
    excess = found - explained.cumsum()[:-1]
    return np.sort(order[: (excess / (found + excess.max(initial=1))).argmax() + 1]) if len(order) else order
