"""The warm rerun of SEA: new centroids compete with the held ones for a window's cells, and each cell gets a level.

SEA's association a(k) is the chance that a cell of known cluster k lands in a given base cluster. Weighted by the
window's own mix of known clusters, it gives the count that those clusters would put there. A cell's level, gamma, is
that count over the count found: the share of its base cluster that known cells explain.
"""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.detection.ensemble import VIEWS, Cloud, Ensemble

DEPTHS = np.array([0.8, 0.9, 1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 3], np.float32)
"""A new centroid has one base cluster for each of these pulls, nested from its rim to its core."""
N_SEEDS = 64
N_CENTROIDS = 12
GROWTH = (6, 12)
"""The fewest cells that a new centroid is the mean of, at each step."""


def levels(ensemble: Ensemble, cloud: Cloud, unit: float = 1) -> Floats:
    """gamma for each cell, in (0, 1]. In a window larger than the calibrated sizes, `unit` cells count as one."""
    weights = ensemble.weights(cloud)
    logs = [np.log(_view_levels(ensemble, cloud, view, weights, unit)) for view in VIEWS]
    return np.exp(np.mean(logs, axis=0))


def seek(ensemble: Ensemble, cloud: Cloud, view: int, unit: float = 1) -> tuple[Floats, Floats]:
    """New centroids where badly fitting cells lie together, best first, and their pull on each cell.

    A cell's own part in a centroid is taken out of its pull, or in many dimensions any few cells would look alike.
    """
    n = len(cloud)
    centres = cloud.points[:, np.argsort(-cloud.misfit[view], kind="stable")[:N_SEEDS]].T
    pull = ensemble.pull(ensemble.distances(centres, cloud, view) / 2, cloud, view)
    for step, size in enumerate(GROWTH):
        last = max(n - round(size * unit), n // 2)
        least = np.partition(pull, last, axis=1)[:, last, None].clip(1e-6, 1 if step else None)
        joined = (pull >= least).astype(np.float32)
        count = joined.sum(axis=1, keepdims=True)
        centres = joined @ cloud.points.T / np.maximum(count, 1)
        distances = ensemble.distances(centres, cloud, view)
        distances *= 1 + joined * ((count / np.maximum(count - 1, 0.01)) ** 2 - 1)
        pull = ensemble.pull(distances, cloud, view) * (count > 1)
    best = _distinct(pull)[:N_CENTROIDS]
    return centres[best], pull[best]


def _distinct(pull: Floats) -> Ints:
    """The centroids in order of gain, without those that draw much the same cells as a better one."""
    gains = np.log(np.maximum(pull, 1))
    order = np.argsort(-gains.sum(axis=1), kind="stable")
    overlap = (gains @ gains.T)[np.ix_(order, order)]
    lengths = np.sqrt(overlap.diagonal())
    return order[~np.tril(overlap > 0.7 * np.outer(lengths, lengths), -1).any(axis=1)]


def _view_levels(ensemble: Ensemble, cloud: Cloud, view: int, weights: Floats, unit: float) -> Floats:
    centres, pull = seek(ensemble, cloud, view, unit)
    reference = ensemble.reference
    known_pull = ensemble.pull(ensemble.distances(centres, reference, view), reference, view)
    known, cells = _entries(known_pull)
    explained = _nested_sums(known, weights[reference.strata[:, cells]].sum(axis=0), len(centres))
    drawn, cells = _entries(pull)
    found = np.maximum(_nested_sums(drawn, None, len(centres)), 1e-9)
    # A place where the reference has no cell may still hold a few that it happened to miss.
    missed = _nested_sums(drawn, weights[cloud.strata[:, cells]].sum(axis=0), len(centres)) / found
    level = np.minimum.accumulate((explained + 1.5 * missed + 0.5 * unit) / found, axis=1)
    gamma = np.ones(len(cloud))
    np.minimum.at(gamma, cells, level.ravel()[drawn])
    return gamma


def _entries(pull: Floats) -> tuple[Ints, Ints]:
    """For each centroid and each cell that it draws: the innermost base cluster that holds the cell, and the cell."""
    pairs = np.flatnonzero(pull > DEPTHS[0])
    centroid, cells = np.divmod(pairs, pull.shape[1])
    return centroid * len(DEPTHS) + np.searchsorted(DEPTHS, pull.ravel()[pairs]) - 1, cells


def _nested_sums(entries: Ints, weights: Floats | None, n_centroids: int) -> Floats:
    rings = np.bincount(entries, weights, n_centroids * len(DEPTHS)).reshape(n_centroids, -1)
    return rings[:, ::-1].cumsum(axis=1, dtype=float)[:, ::-1]
