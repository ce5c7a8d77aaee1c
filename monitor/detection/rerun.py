"""The warm rerun of SEA: new centroids compete with the held ones for a window's cells, and each cell gets a level.

SEA's association a(k) is the chance that a cell of known cluster k lands in a given base cluster. Weighted by the
window's own mix of known clusters, it gives the count that those clusters would put there. A cell's level, gamma, is
that count over the count found: the share of its base cluster that known cells explain.
"""

import numpy as np

from monitor.arrays import Floats, Ints, Mask
from monitor.detection.ensemble import Cloud, Ensemble

DEPTHS = 0.85 * 1.11 ** np.arange(11, dtype=np.float32)
"""A new centroid has one base cluster for each of these pulls, nested from its rim to its core."""
N_SUSPECTS, N_TRIES, N_SEEDS = 320, 96, 12
"""Among the cells that fit worst, so many small groups are tried, and the best few are grown."""
N_CENTROIDS = 6
"""In each member. A few good ones find more than many, each of which is another chance of a false alarm."""
GROWTH = (5, 10, 20)
"""The fewest cells that a new centroid is the mean of, at each step. Each step is a member of the rerun."""
_SMOOTHING = np.tril(0.55 ** np.subtract.outer(*[np.arange(len(DEPTHS))] * 2)) * np.append(
    1, [0.45] * (len(DEPTHS) - 1)
)
"""Blends the reference's count in each base cluster with those around it: a count of 0 or 2 is mostly luck."""


def levels(ensemble: Ensemble, cloud: Cloud, unit: float = 1, held: float = 1) -> Floats:
    """gamma for each cell, in (0, 1]: the geometric mean, over the members, of its lowest level.

    A group that is there shows in every member, and a chance one seldom does. In a window larger than the calibrated
    sizes, `unit` cells count as one. An ensemble that stands in for the model's in calibration, with only the share
    `held` of its cells, must be no more cautious for that.
    """
    members = seek(ensemble, cloud, unit)
    centres, pull = map(np.concatenate, zip(*members, strict=True))
    member = np.repeat(np.arange(len(members)), [len(centres) for centres, _ in members])
    centroid, cells = np.divmod(np.flatnonzero(pull > DEPTHS[0]), len(cloud))
    drawn, weights = _base_cluster(centroid, pull[centroid, cells]), ensemble.weights(cloud)
    found = np.maximum(_nested_sums(drawn, None, len(centres)), 1e-9)
    explained = _explained(ensemble, centres, weights)
    # The reference is a sample, so its count may be a standard error too low, or one cell where it has none.
    one_cell = held * _nested_sums(drawn, cloud.weigh(weights, cells), len(centres)) / found
    doubt = np.sqrt(explained * one_cell) + (one_cell + 0.4 * unit) / DEPTHS**2
    level = np.minimum.accumulate((explained + doubt) / found, axis=1)
    lowest = np.ones((len(members), len(cloud)))
    np.minimum.at(lowest.ravel(), member[centroid] * len(cloud) + cells, level.ravel()[drawn])
    return lowest.prod(axis=0) ** (1 / len(members))


def unrest(ensemble: Ensemble, cloud: Cloud, gamma: Floats) -> float:
    """How unexplained the window is throughout: a trimmed mean, over the reference's coarse clusters, of -log gamma.

    A new cluster, however large, lands in a few of them. A sample that was stained otherwise upsets them all.
    """
    coarse, shares = cloud.strata[:, 1] - ensemble.n_clusters, ensemble.sizes[ensemble.n_clusters :]
    depths = np.bincount(coarse, -np.log(gamma), len(shares)) / (np.bincount(coarse, minlength=len(shares)) + 2)
    order = np.argsort(depths, kind="stable")
    calmest = np.minimum(shares[order].cumsum() / (0.8 * shares.sum()), 1)
    return float(np.diff(calmest, prepend=0) @ depths[order])


def seek(ensemble: Ensemble, cloud: Cloud, unit: float = 1) -> list[tuple[Floats, Floats]]:
    """Each member's new centroids, where badly fitting cells lie together, and their pull on each cell."""
    pull, members = ensemble.pull_at(cloud.distances(_seeds(ensemble, cloud, unit)), cloud.misfit), []
    for size in GROWTH:
        centres, pull = _grown(ensemble, cloud, pull >= _least_pull(pull, size * unit).clip(max=1))
        pull = pull[best := _distinct(pull)]
        members.append((centres[best[:N_CENTROIDS]], pull[:N_CENTROIDS]))
    return members


def _seeds(ensemble: Ensemble, cloud: Cloud, unit: float) -> Floats:
    """The best of many small groups, each around one of the cells that fit worst."""
    suspects = cloud.take(np.argsort(-cloud.misfit)[_thinning(len(cloud), round(N_SUSPECTS * unit))])
    likeness = suspects.misfit / suspects.distances(suspects.points[_thinning(len(suspects), N_TRIES)])
    centres, pull = _grown(ensemble, suspects, likeness >= _least_pull(likeness, GROWTH[0] * unit))
    return centres[_distinct(pull)[:N_SEEDS]]


def _thinning(n: int, most: int) -> Ints:
    """Some of `n` ranks: all the first, and ever fewer of the later, so that debris cannot take every place.

    >>> _thinning(100, 8)
    array([ 0,  1,  4,  7, 12, 20, 34, 58])
    """
    ranks = np.arange(min(most, n))
    return ranks + (max(n - most, 1) ** (ranks / len(ranks))).astype(int) - 1


def _least_pull(pull: Floats, n_cells: float) -> Floats:
    """For each centroid, the pull that this many cells reach, or half of all cells."""
    last = max(pull.shape[1] - round(n_cells), pull.shape[1] // 2)
    return np.partition(pull, last, axis=1)[:, last, None]


def _grown(ensemble: Ensemble, cloud: Cloud, joined: Mask) -> tuple[Floats, Floats]:
    """The mean of each row's cells, and its pull on every cell.

    A cell's own part in a centroid is taken out of its pull, or in many dimensions any few cells would look alike.
    """
    count = joined.sum(axis=1, keepdims=True, dtype=np.float32)
    centres = joined.astype(np.float32) @ cloud.points / count
    distances = cloud.distances(centres)
    np.multiply(distances, (count / np.maximum(count - 1, 0.01)) ** 2, out=distances, where=joined)
    return centres, ensemble.pull_at(distances, cloud.misfit)


def _distinct(pull: Floats) -> Ints:
    """The centroids in order of gain, without those that draw much the same cells as a better one."""
    gains = np.log(np.maximum(pull[:, pull.max(axis=0) > 1], 1))
    order = np.argsort(-gains.sum(axis=1), kind="stable")
    gains = gains[order]
    overlap = gains @ gains.T
    lengths = np.sqrt(overlap.diagonal())
    return order[~np.tril(overlap > 0.7 * np.outer(lengths, lengths), -1).any(axis=1)]


def _explained(ensemble: Ensemble, centres: Floats, weights: Floats) -> Floats:
    """centroids x DEPTHS: the count that known cells would put in each base cluster."""
    centroid, cells, pull = ensemble.drawn(centres, DEPTHS[0])
    counts = _nested_sums(_base_cluster(centroid, pull), ensemble.reference.weigh(weights, cells), len(centres))
    return counts @ _SMOOTHING.T


def _base_cluster(centroid: Ints, pull: Floats) -> Ints:
    """The innermost of a centroid's base clusters that holds a cell."""
    return centroid * len(DEPTHS) + np.searchsorted(DEPTHS, pull) - 1


def _nested_sums(entries: Ints, weights: Floats | None, n_centroids: int) -> Floats:
    rings = np.bincount(entries, weights, n_centroids * len(DEPTHS)).reshape(n_centroids, -1)
    return rings[:, ::-1].cumsum(axis=1, dtype=float)[:, ::-1]
