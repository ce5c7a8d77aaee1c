"""A flat map of a new cluster among the known cells, which does not flatter it."""

from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.detection.geometry import group_means, renumber


class Projection(NamedTuple):
    """One row a cell. The unit is the nearest cluster's standard deviation along the first axis, about its centre."""

    known: Floats
    new: Floats


def project(known: Floats, clusters: Ints, new: Floats, nearest: int) -> Projection:
    """The first axis runs from the cluster `nearest` to the new cells. The second shows the next closest apart.

    In many dimensions, the line to a few cells' own mean sets them apart even if they are ordinary. So each half
    of the new cells is placed on the line to the other half.
    """
    origin = known[clusters == nearest].mean(axis=0)
    known, new = known - origin, new - origin
    across = _unit(new.mean(axis=0))
    centres = _centres(known, clusters)
    gaps = ((centres - new.mean(axis=0)) ** 2).sum(axis=1, keepdims=True)
    rest = np.vstack([centres / np.maximum(gaps, 1e-6), 1e-3 * known / len(known) ** 0.5])  # cells only break ties
    rest -= np.outer(rest @ across, across)
    up = np.linalg.eigh(rest.T @ rest)[1][:, -1]
    up *= np.sign(up[np.abs(up).argmax()])
    flat = new @ np.column_stack([across, up])
    if len(new) > 1:
        for half in (0, 1):
            flat[half::2, 0] = new[half::2] @ _unit(new[1 - half :: 2].mean(axis=0))
    flat_known = known @ np.column_stack([across, up])
    unit = float(flat_known[clusters == nearest, 0].std()) or float(flat_known.std()) or 1.0
    return Projection(flat_known / unit, flat / unit)


def nearest_cluster(known: Floats, clusters: Ints, new: Floats) -> int:
    gaps = np.linalg.norm(_centres(known, clusters) - new.mean(axis=0), axis=1)
    return int(np.unique(clusters)[gaps.argmin()])


def _centres(known: Floats, clusters: Ints) -> Floats:
    numbers = renumber(clusters)
    return group_means(known, numbers, numbers.max() + 1)


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1)
